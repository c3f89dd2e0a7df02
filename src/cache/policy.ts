import { ENTRY_DEFAULTS, type EntrySettings, overlay } from '../config/entry-options.js'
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
