import type { EntryInfo } from '../../index.js'
import type { HttpSettings } from './options.js'

/** What is left of an entry's life. */
export type Life = Pick<EntryInfo, 'remaining' | 'staleWhileRevalidate' | 'staleIfError'>

/** For what the cache itself does not keep. */
export const NO_STORE = 'private, no-store'

/** HTTP has no "for ever". */
const YEAR = 365 * 24 * 3600 * 1000

/** Rounded down, so that a copy is never promised more time than its entry has. */
function seconds(left: number, cap: number): number {
  return Math.floor(Math.min(left, cap, YEAR) / 1000)
}

export function cacheControl(
  life: Life,
  settings: Pick<HttpSettings<never>, 'public' | 'maxAge' | 'maxStale'>,
): string {
  const windows = Object.entries({
    'stale-while-revalidate': seconds(life.staleWhileRevalidate, settings.maxStale),
    'stale-if-error': seconds(life.staleIfError, settings.maxStale),
  }).flatMap(([directive, time]) => (time > 0 ? `${directive}=${time}` : []))
  return [
    settings.public ? 'public' : 'private',
    `max-age=${seconds(life.remaining, settings.maxAge)}`,
    // Unless it is forbidden, HTTP lets a cache that cannot reach us serve a stale copy without limit.
    ...(windows.length > 0 ? windows : ['must-revalidate']),
  ].join(', ')
}
