import type { StandardSchemaV1 } from '@standard-schema/spec'
import * as z from 'zod'
import { entryShape } from './entry-options.js'
import { parse, strict } from './parse.js'
import { count, durationWithin, isOff, Refusal, readChoice, readCount, readFlag, readShare, scalar } from './scalars.js'
import type { BloomOptions } from './types.js'

const MAX_FILTER_BITS = 2 ** 30

/** The bits that a Bloom filter needs, in whole bytes. */
export function filterBits(capacity: number, errorRate: number): number {
  return Math.max(64, Math.ceil((-capacity * Math.log(errorRate)) / Math.LN2 ** 2 / 8) * 8)
}

const bloomSchema = strict({
  capacity: count(1, 1_000_000_000),
  errorRate: scalar((input) => {
    const rate = readShare(input)
    return typeof rate === 'number' && rate >= 1e-9 && rate <= 0.5
      ? rate
      : new Refusal('expected a rate from 1e-9 to 0.5, such as 0.01 or "1%"')
  }).default(0.01),
  keys: z.custom<BloomOptions['keys']>((input) => typeof input === 'function', 'expected a function that lists keys'),
  rebuildEvery: durationWithin(1, Infinity).default(3_600_000),
}).refine(
  ({ capacity, errorRate }) => filterBits(capacity, errorRate) <= MAX_FILTER_BITS,
  'the filter would exceed 128 MiB: lower capacity or raise errorRate',
)

export const namespaceShape = {
  ...entryShape,
  enabled: scalar(readFlag).optional(),
  values: scalar((input) => readChoice(input, ['copy', 'shared'])).optional(),
  schema: z
    .custom<StandardSchemaV1>(
      (input) => typeof Object(input)['~standard']?.validate === 'function',
      'expected a Standard Schema, such as a zod schema',
    )
    .optional(),
  bloom: bloomSchema.optional(),
  maxConcurrentLoads: scalar((input) =>
    input === Infinity || isOff(input) ? Infinity : readCount(input, 1, 1e9),
  ).optional(),
}

const namespaceSchema = strict(namespaceShape)

export type BloomSettings = z.output<typeof bloomSchema>
export type NamespaceSettings = z.output<typeof namespaceSchema>

export function parseNamespaceOptions(options: unknown): NamespaceSettings {
  return parse(namespaceSchema, options, 'namespace options')
}
