import * as z from 'zod'
import { classesSchema } from './class-options.js'
import { overlay } from './entry-options.js'
import { type BloomSettings, namespaceShape } from './namespace-options.js'
import { oneOf, parse, strict } from './parse.js'
import { duration, isOff, label, readFlag, readSize, scalar } from './scalars.js'
import { connectionFault, isCustom, type TierSettings, tierSchema } from './tier-options.js'
import type { CacheConfig } from './types.js'

const environmentShape = {
  ...namespaceShape,
  name: label.optional(),
  tiers: z.array(tierSchema, 'expected an array of tiers').optional(),
  classes: classesSchema.optional(),
  maxLag: duration.optional(),
  maxValueBytes: scalar(readSize).optional(),
}

const off = scalar(() => false as const)
const overridesSchema = strict({
  ...environmentShape,
  bloom: oneOf<BloomSettings | false | undefined>((input) => (isOff(input) ? off : namespaceShape.bloom)).optional(),
})

const configObject = strict({
  ...environmentShape,
  environments: z.record(z.string(), overridesSchema, 'expected overrides by environment name').optional(),
  environment: z.string('expected the name of an environment').optional(),
})

type Checked = z.output<typeof configObject>

/** The config in force, after the environment's overrides. */
export interface Settings extends Omit<Checked, 'environments' | 'environment'> {
  tiers: TierSettings[]
  maxLag: number
  maxValueBytes: number
  /** `TIERCACHE_ENABLED` turned the cache off, whatever the config says. */
  forcedOff: boolean
}

function fold(name: string | undefined): string | undefined {
  return name?.trim().toLowerCase()
}

function activeEnvironment({ environments = {}, environment }: Checked): string | undefined {
  const wanted = fold(environment) || fold(process.env.NODE_ENV)
  return Object.keys(environments).find((name) => fold(name) === wanted)
}

function checkAcrossOptions(config: Checked, context: z.RefinementCtx): void {
  const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: 'custom', path, message })
  const environments = Object.entries(config.environments ?? {})
  const active = activeEnvironment(config)
  const overrides = environments.find(([name]) => name === active)?.[1]
  const inUse = overrides?.tiers ?? config.tiers

  const checkTiers = (path: string[], tiers: TierSettings[] = [], name: string | undefined): void => {
    tiers.forEach((tier, index) => {
      const fault = !isCustom(tier) && tier.type === 'redis' && connectionFault(tier, tiers === inUse)
      if (fault) refuse([...path, 'tiers', index], fault)
    })
    if (name === undefined && tiers.some((tier) => isCustom(tier) || tier.type !== 'memory')) {
      refuse([...path, 'name'], 'a cache with a shared tier needs a name, which prefixes its keys')
    }
  }

  checkTiers([], config.tiers, overrides?.name ?? config.name)
  for (const [name, environment] of environments) {
    checkTiers(['environments', name], environment.tiers, environment.name ?? config.name)
    if (environments.some(([other]) => other !== name && fold(other) === fold(name))) {
      refuse(['environments', name], 'environment names ignore letter case, so two of these are the same')
    }
  }
}

const configSchema = configObject.superRefine(checkAcrossOptions)

/** The strict zod schema that `createCache` checks its config with. What it returns is a valid config too. */
export const cacheConfigSchema = configSchema as z.ZodType<CacheConfig>

const variables = z.object({ TIERCACHE_ENABLED: scalar(readFlag).optional() })

export function resolveConfig(input: unknown): Settings {
  const config = parse(configSchema, input, 'config')
  const { environments = {}, environment: _, ...base } = config
  const active = activeEnvironment(config)
  const { bloom = base.bloom, ...overrides } = (active === undefined ? undefined : environments[active]) ?? {}
  const merged = overlay(base, overrides)
  const given = { TIERCACHE_ENABLED: process.env.TIERCACHE_ENABLED?.trim() || undefined }
  return {
    ...merged,
    bloom: bloom || undefined,
    tiers: merged.tiers ?? [tierSchema.parse({ type: 'memory' })],
    maxLag: merged.maxLag ?? 5000,
    maxValueBytes: merged.maxValueBytes ?? 16 * 2 ** 20,
    forcedOff: parse(variables, given, 'environment variable').TIERCACHE_ENABLED === false,
  }
}
