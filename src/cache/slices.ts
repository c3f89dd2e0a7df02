import { CacheError } from '../runtime/errors.js'
import { breathe } from '../runtime/timers.js'

const SLICE = 1000

/** A caller's list as an array of the cache's own. */
export function listOf<T>(items: Iterable<T>): T[] {
  if (typeof items === 'object' && items !== null && Symbol.iterator in items) return [...items]
  throw new CacheError('INVALID_ARGUMENT', `Expected an array, not ${items === null ? 'null' : `a ${typeof items}`}`)
}

/** Works through a long list a slice at a time, so that other callers get their turn. The first slice starts at once. */
export async function inSlices<T>(
  items: readonly T[],
  work: (slice: readonly T[], offset: number) => Promise<void> | void,
): Promise<void> {
  for (let offset = 0; offset < items.length; offset += SLICE) {
    if (offset > 0) await breathe()
    const working = work(items.length <= SLICE ? items : items.slice(offset, offset + SLICE), offset)
    if (working !== undefined) await working
  }
}
