import { readTags } from '../config/entry-options.js'
import { Refusal, readDuration } from '../config/scalars.js'
import { absenceLife, jittered } from '../protections/lifetime.js'
import { now } from '../runtime/clock.js'
import { CacheError, messageOf } from '../runtime/errors.js'
import type { Item } from '../tiers/store.js'
import { Entry } from '../values/entry.js'
import { NO_WINDOWS } from '../values/label.js'
import { pack, tooLarge } from '../values/pack.js'
import { unpack } from '../values/unpack.js'
import type { Policy } from './policy.js'
import type { Scope } from './scope.js'

/** A value ready for every tier. */
export class Prepared implements Item {
  /** Says whether a `clear` or `deleteByTag` has overtaken it, once it is on its way to the shared tiers. */
  obsolete: () => boolean = never

  /** `json` is the text of its tree. Empty if there is no shared tier, and memory has no use for it. */
  constructor(
    readonly entry: Entry,
    readonly json: string,
  ) {}
}

function never(): boolean {
  return false
}

/** Runs a user's `ttl` or `tags` function. One written for values need not cope with their absence. */
function compute<T>(
  name: string,
  option: (value: unknown) => unknown,
  value: unknown,
  check: (result: unknown) => T | Refusal,
  forAbsence: T,
): T {
  let result: T | Refusal
  try {
    result = check(option(value))
  } catch (cause) {
    result = new Refusal(messageOf(cause))
  }
  if (!(result instanceof Refusal)) return result
  if (value === null || value === undefined) return forAbsence
  throw new CacheError('UNSTORABLE', `the ${name} function failed: ${result.reason}`)
}

function jsonOf(scope: Scope, tree: unknown): string {
  const limit = scope.core.maxValueBytes
  const json = JSON.stringify(tree)
  if (json.length * 3 > limit && Buffer.byteLength(json) > limit) throw tooLarge(limit)
  return json
}

/** Makes a value into an entry that starts its life now. Throws if it cannot be stored. */
export function prepare(scope: Scope, key: string, value: unknown, policy: Policy): Prepared {
  const { kinds, maxValueBytes, stores, settings, validity } = scope.core
  const absent = value === null || value === undefined
  const ttl = typeof policy.ttl === 'number' ? policy.ttl : compute('ttl', policy.ttl, value, readDuration, Infinity)
  const tags = typeof policy.tags === 'function' ? compute('tags', policy.tags, value, readTags, []) : policy.tags
  const life = absent ? absenceLife(ttl, policy) : jittered(ttl, policy.jitter)
  // Absence gets no stale windows: under 'forever', requests for made-up keys would fill the tiers for good.
  const label = scope.space.label(absent || life === 0 ? NO_WINDOWS : policy, tags)

  const tree = scope.shared && stores.length === 0 ? null : pack(value, kinds, maxValueBytes)
  // A class whose `decode` throws has to be found out now, not on every hit.
  if (settings.classes) unpack(tree, kinds)
  const json = stores.length > 0 || (typeof tree === 'object' && tree !== null) ? jsonOf(scope, tree) : ''

  const time = now()
  const entry = new Entry(key, scope.shared ? value : tree, label, time, time + life, time + life + label.grace)
  entry.checked = validity.revision
  return new Prepared(entry, json)
}

/** Whether it has any life at all: `ttl: 0` and `nullTtl: 0` store nothing. */
export function lives({ entry }: Prepared): boolean {
  return entry.staleAt > entry.storedAt
}
