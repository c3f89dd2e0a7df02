/**
 * `[...items]` for a path that runs on every call. If a burst at start-up outlives one collection, V8 puts all that the
 * same array or object literal makes in the old generation for good, and the process runs a third slower. It keeps no
 * such record for rest parameters or classes, so whatever waits for a tier is made by those.
 */
export function list<T>(...items: T[]): T[] {
  return items
}
