import { type EntrySettings, entryShape, isTag, MAX_TAGS, parseEntryOptions, readTags } from './entry-options.js'
import { Refusal } from './scalars.js'
import type { EntryOptions } from './types.js'

type Name = keyof EntrySettings

const REMEMBERED = 64
const NAMES = Object.keys(entryShape) as Name[]
/** What the schema made of each option's values. Inline options are new objects, but mostly hold the same values. */
const passed = new Map<string, Map<unknown, unknown>>(NAMES.map((name) => [name, new Map()]))

/** `undefined` if the value is refused. */
function settingOf(name: Name, value: unknown): unknown {
  if (name === 'tags' && typeof value !== 'function') {
    const tags = readTags(value)
    return tags instanceof Refusal ? undefined : tags
  }
  const values = passed.get(name) as Map<unknown, unknown>
  // An object may have changed since it passed.
  const known = typeof value === 'object' ? undefined : values.get(value)
  if (known !== undefined) return known
  const { data } = entryShape[name].safeParse(value)
  // A function may hold on to a request's data.
  if (data === undefined || typeof value === 'function') return data
  if (values.size === REMEMBERED) values.clear()
  values.set(value, data)
  return data
}

/** A call's options, checked. The whole schema runs only to explain a refusal. */
export function checkOptions(options: EntryOptions<never>): Partial<EntrySettings> {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) return parseEntryOptions(options)
  for (const name in options) if (!passed.has(name)) return parseEntryOptions(options)
  const settings: Record<string, unknown> = {}
  for (const name of NAMES) {
    const value = options[name]
    if (value === undefined) continue
    settings[name] = settingOf(name, value)
    if (settings[name] === undefined) return parseEntryOptions(options)
  }
  return settings
}

/** Whether a call's options are known to be valid, so that a memory hit need not check them. */
export function areRoutine(options: EntryOptions<never>): boolean {
  if (typeof options !== 'object' || options === null) return false
  for (const name in options) {
    const value = options[name as Name]
    if (name === 'tags') {
      if (Array.isArray(value) ? value.length <= MAX_TAGS && value.every(isTag) : typeof value === 'function') continue
    } else if (name === 'ttl') {
      if (typeof value === 'number' ? value >= 0 : typeof value === 'function') continue
    } else if (name === 'refreshAhead' && typeof value === 'string') return false
    const values = passed.get(name)
    if (values === undefined || !(value === undefined || values.has(value))) return false
  }
  return true
}
