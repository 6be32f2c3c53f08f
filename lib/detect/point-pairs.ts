import { getPathKey } from './declarations.js'

/** Two columns of numbers, or of numbers as text, that may be longitude and latitude. */
export interface PointPair {
  lon: string
  lat: string
}

const LONGITUDE_WORDS = ['lon', 'long', 'lng', 'longitude', 'x']
const LATITUDE_WORDS = ['lat', 'latitude', 'y']

/** Splits `name` into lower-case words: `pickupLon` into `pickup` and `lon`, and `decimallongitude` likewise. */
function splitWords(name: string): string[] {
  const spaced = name.replace(/([a-z])([A-Z])/g, '$1 $2').replace(/longitude|latitude|\d+/gi, ' $& ')
  return spaced
    .toLowerCase()
    .split(/[^\p{L}\d]+/u)
    .filter(Boolean)
}

/** Returns `path` with its axis word masked, which is equal for the two columns of a pair. */
function getPairKey(path: string[], axisWords: string[]): string | undefined {
  const words = splitWords(path[path.length - 1])
  const axisIndex = words.findLastIndex((word) => axisWords.includes(word))
  if (axisIndex < 0) return undefined
  // `x` pairs with `y`, and not with `lat`. The bounds of a bounding box are not a point.
  const masked = words.with(axisIndex, words[axisIndex].length === 1 ? '?' : '*')
  return masked.some((word) => word === 'min' || word === 'max')
    ? undefined
    : getPathKey([...path.slice(0, -1), ...masked])
}

/** Returns the pairs of `paths` whose names suggest longitude and latitude. The caller must check their values. */
export function findPairsByName(paths: string[][]): [string[], string[]][] {
  const latitudes = new Map(paths.map((path) => [getPairKey(path, LATITUDE_WORDS), path]))
  return paths.flatMap((lon) => {
    const pairKey = getPairKey(lon, LONGITUDE_WORDS)
    const lat = pairKey && latitudes.get(pairKey)
    return lat ? [[lon, lat]] : []
  })
}
