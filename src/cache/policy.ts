import {
  ENTRY_DEFAULTS,
  type EntrySettings,
  isTag,
  MAX_TAGS,
  overlay,
  parseEntryOptions,
} from '../config/entry-options.js'
import type { EntryOptions } from '../config/types.js'
import type { Entry } from '../values/entry.js'
import type { Windows } from '../values/label.js'

/** The entry options in force for one call. */
export interface Policy extends EntrySettings {
  /** Those that the call itself gave. */
  readonly given: Partial<EntrySettings>
}

export function entryOptionsOf(settings: Partial<EntrySettings>): Partial<EntrySettings> {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => name in ENTRY_DEFAULTS))
}

export function withGiven(base: Policy, given: Partial<EntrySettings>): Policy {
  return { ...overlay<EntrySettings>(base, given), given: overlay(base.given, given) }
}

/** A window is the one that the entry was stored with, unless the reading call gives its own. */
export function windowOf(name: keyof Windows, entry: Entry, policy: Policy): number {
  return policy.given[name] ?? entry.label[name]
}

const REMEMBERED = 64
/** Values that have passed the schema, by option. Inline options are new objects, but mostly hold the same values. */
const passed = new Map(Object.keys(ENTRY_DEFAULTS).map((name) => [name, new Set<unknown>()]))

export function checkOptions(options: EntryOptions<never>): Partial<EntrySettings> {
  const checked = parseEntryOptions(options)
  for (const name in options) {
    const values = passed.get(name)
    const value = options[name as keyof EntryOptions]
    // A function or an array may hold on to a request's data.
    if (values === undefined || typeof value === 'function' || Array.isArray(value)) continue
    if (values.size === REMEMBERED) values.clear()
    values.add(value)
  }
  return checked
}

/** Whether a call's options are known to be valid, so that a memory hit need not parse them. */
export function areRoutine(options: EntryOptions<never>): boolean {
  if (typeof options !== 'object' || options === null) return false
  for (const name in options) {
    const value = options[name as keyof EntryOptions]
    if (name === 'tags') {
      if (Array.isArray(value) ? value.length <= MAX_TAGS && value.every(isTag) : typeof value === 'function') continue
    } else if (name === 'ttl') {
      if (typeof value === 'number' ? value >= 0 : typeof value === 'function') continue
    } else if (name === 'refreshAhead' && typeof value === 'string') return false
    if (passed.get(name)?.has(value) !== true) return false
  }
  return true
}
