import { createHash } from 'node:crypto'

/** Choices that depend on nothing but the seed. */
export class Random {
  private drawCount = 0

  constructor(private readonly seed) {}

  nextInt(limit) {
    return (
      createHash('sha1')
        .update(`${this.seed}/${this.drawCount++}`)
        .digest()
        .readUInt32LE() % limit
    )
  }

  nextChance(percentage) {
    return this.nextInt(100) < percentage
  }

  pick(items) {
    return items[this.nextInt(items.length)]
  }

  /** A key of `weights`. */
  pickWeighted(weights) {
    return this.pick(Object.entries(weights).flatMap(([key, weight]) => Array(weight).fill(key)))
  }
}
