import type { Redis } from 'ioredis'
import * as z from 'zod'
import { oneOf, strict } from './parse.js'
import { count, durationWithin, isOff, label, Refusal, readChoice, readSize, scalar } from './scalars.js'
import type { RedisClient, Tier } from './types.js'

const maxTtl = durationWithin(1, Infinity).default(Infinity)
const timeout = durationWithin(1, 600_000).default(250)

const memorySchema = strict({
  type: scalar((input) => readChoice(input, ['memory'])),
  name: label.optional(),
  maxEntries: count(1, 10_000_000).default(10_000),
  maxBytes: scalar(readSize).default(64 * 2 ** 20),
  eviction: scalar((input) => readChoice(input, ['lru', 's3fifo'])).default('lru'),
  maxTtl,
})

function isUnset(input: unknown): boolean {
  return input === undefined || input === null || (typeof input === 'string' && input.trim() === '')
}

function readUrl(input: unknown): string | undefined | Refusal {
  if (isUnset(input)) return undefined
  const text = typeof input === 'string' ? input.trim() : ''
  const url = URL.canParse(text) ? new URL(text) : undefined
  const wellFormed = url !== undefined && /^rediss?:$/.test(url.protocol) && url.hostname !== '' && url.hash === ''
  if (!wellFormed || !/^(\/\d*)?$/.test(url.pathname) || /%(?![\da-f]{2})/i.test(text)) {
    return new Refusal('expected redis://user:password@host:port/db or rediss://…, with the password percent-encoded')
  }
  return [...url.searchParams.keys()].every((name) => name === 'family')
    ? text
    : new Refusal('the only query parameter read is "family": for other ioredis options, pass your own `client`')
}

const url = scalar(readUrl).optional()
const urls = z.array(url, 'expected an array of URLs').optional()
const text = scalar((input) => {
  if (isUnset(input)) return undefined
  return typeof input === 'string' ? input : new Refusal('expected a string')
}).optional()

// No `instanceof`: the client may come from another copy of ioredis.
function isClient(input: unknown): input is RedisClient {
  const { duplicate, defineCommand, options, status } = Object(input) as Record<string, unknown>
  return [duplicate, defineCommand].every((part) => typeof part === 'function') && !!options && status !== undefined
}

const redisSchema = strict({
  type: scalar((input) => readChoice(input, ['redis'])),
  name: label.optional(),
  url,
  cluster: urls,
  sentinel: strict({ name: text, urls, username: text, password: text, db: count(0, 65_535).optional() }).optional(),
  client: z.custom<RedisClient>(isClient, 'expected an ioredis 5 or 6 client (Redis or Cluster)').optional(),
  tls: z.custom<object>((input) => typeof input === 'object' && input !== null, 'expected an object').optional(),
  timeout,
  lease: durationWithin(30, 600_000).default(5000),
  compressAbove: scalar((input) => (isOff(input) ? Infinity : readSize(input))).default(Infinity),
  maxTtl,
})

const method = z.custom((input) => typeof input === 'function', 'a custom tier needs this to be a function')
const customShape = z.object({
  name: label,
  get: method,
  set: method,
  delete: method,
  getMany: method.optional(),
  setMany: method.optional(),
  deleteMany: method.optional(),
  close: method.optional(),
  timeout,
  maxTtl,
})

export type MemorySettings = z.output<typeof memorySchema>
export type RedisSettings = z.output<typeof redisSchema>
export type TierSettings = MemorySettings | RedisSettings | Tier

export function customSettings(tier: Tier): { name: string; timeout: number; maxTtl: number } {
  return customShape.parse(tier)
}

export function isCustom(tier: unknown): tier is Tier {
  const { get, set } = Object(tier) as Partial<Tier>
  return get !== undefined || set !== undefined
}

const unknownTier = scalar<never>(
  () => new Refusal('expected { type: "memory" }, { type: "redis" }, or a Tier with name, get, set and delete'),
)

const unknownType = z.object({ type: unknownTier }).transform(({ type }) => type)

export const tierSchema = oneOf<TierSettings>((input) => {
  // The user's own object is kept, since its methods need their `this`.
  if (isCustom(input)) return customShape.transform(() => input)
  const type = readChoice(Object(input).type, ['memory', 'redis'])
  if (type instanceof Refusal) return Object(input).type === undefined ? unknownTier : unknownType
  return type === 'memory' ? memorySchema : redisSchema
})

/** What is wrong with a Redis tier's connection settings. Only a tier that is in use must have them set. */
export function connectionFault(tier: RedisSettings, inUse: boolean): string | undefined {
  const given = (['url', 'cluster', 'sentinel', 'client'] as const).filter((name) => tier[name] !== undefined)
  if (given.length > 1) return `give only one of ${given.join(' and ')}`
  if (tier.client && tier.tls) return 'set `tls` on your own client instead'
  // Keys are sent, and announced, a line each.
  if (String((tier.client as Redis | undefined)?.options.keyPrefix).includes('\n'))
    return "remove the line feed from your client's keyPrefix"
  if (!inUse) return undefined
  if (given.length === 0) return 'set one of url, cluster, sentinel and client (is an environment variable missing?)'
  if (tier.sentinel && tier.sentinel.name === undefined) return 'set sentinel.name to the name of the master'
  const list = tier.cluster ?? (tier.sentinel && (tier.sentinel.urls ?? []))
  return list && (list.length === 0 || list.includes(undefined))
    ? `set every URL of ${given[0]} (is an environment variable missing?)`
    : undefined
}
