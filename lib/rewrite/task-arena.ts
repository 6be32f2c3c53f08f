import { IdleList } from '../common/idle-list.js'
import { Arena } from '../parquet/arena.js'
import { prepareForDetaching } from '../parquet/buffer-pool.js'

const idleArenas = new IdleList<Arena>()

/** Runs `task` with an arena of this thread, whose pages earlier tasks have already faulted in. */
export async function runWithArena<T>(capacity: number, task: (arena: Arena) => Promise<T>): Promise<T> {
  prepareForDetaching()
  const idle = idleArenas.getItems()
  const index = idle.findIndex((arena) => arena.capacity === capacity)
  // Arenas of another job's capacity would otherwise stay for as long as jobs follow each other.
  if (index < 0) idle.length = 0
  const arena = index < 0 ? new Arena(capacity) : idle.splice(index, 1)[0]
  arena.used = 0
  // After a failure, pending reads may still write to the arena, so it is not reused.
  const result = await task(arena)
  idleArenas.getItems().push(arena)
  return result
}
