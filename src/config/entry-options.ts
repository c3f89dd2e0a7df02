import * as z from 'zod'
import { oneOf, parse, strict } from './parse.js'
import { duration, durationWithin, isOff, Refusal, readChoice, readDuration, readShare, scalar } from './scalars.js'

export const MAX_TAGS = 256
const MAX_TAG_LENGTH = 8192

/** Entry options after checking, with durations in milliseconds. */
export interface EntrySettings {
  ttl: number | ((value: unknown) => unknown)
  jitter: number | { add: [number, number] }
  nullTtl: number
  staleWhileRevalidate: number
  /** `0` is off. */
  refreshAhead: number
  staleIfError: number
  /** `Infinity` is off. */
  softTimeout: number
  loadTimeout: number
  tags: readonly string[] | ((value: unknown) => unknown)
  singleflight: 'fleet' | 'process' | false
}

export const ENTRY_DEFAULTS: EntrySettings = {
  ttl: 300_000,
  jitter: 0.1,
  nullTtl: 30_000,
  staleWhileRevalidate: 0,
  refreshAhead: 0,
  staleIfError: 0,
  softTimeout: Infinity,
  loadTimeout: 60_000,
  tags: [],
  singleflight: 'fleet',
}

export function isTag(tag: unknown): tag is string {
  return typeof tag === 'string' && tag !== '' && tag.length <= MAX_TAG_LENGTH
}

export function readTags(input: unknown): readonly string[] | Refusal {
  if (!Array.isArray(input)) return new Refusal('expected an array of strings')
  if (input.length > MAX_TAGS) return new Refusal(`an entry has at most ${MAX_TAGS} tags, not ${input.length}`)
  const tags: unknown[] = [...input]
  return tags.every(isTag) ? tags : new Refusal(`each tag must be a string of 1 to ${MAX_TAG_LENGTH} characters`)
}

function orComputed<T>(read: (input: unknown) => T | Refusal): z.ZodType<T | ((value: unknown) => unknown)> {
  return scalar((input) => (typeof input === 'function' ? (input as (value: unknown) => unknown) : read(input)))
}

const finite = durationWithin(0, 1e14)
const jitterShare = scalar((input) => (isOff(input) ? 0 : readShare(input)))
const jitterRange = strict({
  add: z
    .tuple([finite, finite], 'expected [least, most], such as ["1m", "5m"]')
    .refine(([least, most]) => least <= most, 'put the shorter duration first'),
})

export const entryShape = {
  ttl: orComputed(readDuration).optional(),
  jitter: oneOf<EntrySettings['jitter']>((input) =>
    input && typeof input === 'object' ? jitterRange : jitterShare,
  ).optional(),
  nullTtl: duration.optional(),
  staleWhileRevalidate: duration.optional(),
  refreshAhead: scalar((input) => (isOff(input) ? 0 : readShare(input))).optional(),
  staleIfError: duration.optional(),
  softTimeout: scalar((input) => (isOff(input) ? Infinity : readDuration(input))).optional(),
  loadTimeout: durationWithin(1, Infinity).optional(),
  tags: orComputed(readTags).optional(),
  singleflight: scalar((input) => {
    if (isOff(input)) return false
    const choice = readChoice(input, ['fleet', 'process'])
    return choice instanceof Refusal ? new Refusal('expected "fleet", "process" or false') : choice
  }).optional(),
}

const entrySchema = strict(entryShape)

export function parseEntryOptions(options: unknown): Partial<EntrySettings> {
  return parse(entrySchema, options, 'options')
}

/** `base` with every setting that `over` gives. An `undefined` gives nothing. */
export function overlay<T extends object>(base: T, over: Partial<T>): T {
  const merged = { ...base }
  for (const name in over) {
    if (over[name] !== undefined) merged[name] = over[name]
  }
  return merged
}
