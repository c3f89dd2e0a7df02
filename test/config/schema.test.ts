import { inspect } from 'node:util'
import fc from 'fast-check'
import { afterEach, describe, expect, it, vi } from 'vitest'
import { resolveConfig } from '../../src/config/schema.js'
import { CacheError, cacheConfigSchema, createCache } from '../../src/index.js'
import { testCache } from '../support/caches.js'
import { mapTier } from '../support/map-tier.js'

afterEach(() => void vi.unstubAllEnvs())

// These configs are only checked: no cache is made from them.
const url = 'redis://127.0.0.1:6379'
const withRedis = (tier: object) => ({ name: 'app', tiers: [{ type: 'redis', ...tier }] })
const withMemory = (tier: object) => ({ tiers: [{ type: 'memory', ...tier }] })

function refusal(config: unknown) {
  try {
    resolveConfig(config)
  } catch (error) {
    expect(error).toBeInstanceOf(CacheError)
    expect(error).toMatchObject({ code: 'INVALID_CONFIG' })
    return error as CacheError
  }
  throw new Error('the config was accepted')
}

it('has the documented defaults', () => {
  expect(resolveConfig({})).toMatchObject({
    tiers: [{ type: 'memory', maxEntries: 10_000, maxBytes: 64 * 2 ** 20, eviction: 'lru', maxTtl: Infinity }],
    maxLag: 5000,
    maxValueBytes: 16 * 2 ** 20,
  })
  expect(resolveConfig(withRedis({ url })).tiers).toMatchObject([{ timeout: 250, lease: 5000 }])
})

describe('an error names the path, the value and the fix', () => {
  class Secretive {
    #state = 1
    get state() {
      return this.#state
    }
  }
  it.each<[unknown, RegExp]>([
    [{ tll: '1m' }, /unknown option "tll": did you mean "ttl"\?/],
    [{ TTL: '1m' }, /"TTL": did you mean "ttl"\?/],
    [{ stale_while_revalidate: 1 }, /did you mean "staleWhileRevalidate"\?/],
    [{ STALE_IF_ERROR: 1 }, /did you mean "staleIfError"\?/],
    [{ colour: 1 }, /"colour": use one of ttl, /],
    [{ ttl: 'banana' }, /ttl: expected .*"30s".* \(got "banana"\)/],
    [{ ttl: '300' }, /ttl: .*"300s", "300ms" or the number 300 \(got "300"\)/],
    [{ ttl: -1 }, /ttl: expected .* \(got -1\)/],
    [{ ttl: Number.NaN }, /ttl: expected .* \(got NaN\)/],
    [{ ttl: null }, /ttl: expected .* \(got null\)/],
    [{ jitter: 10 }, /jitter: .*"10%" \(got 10\)/],
    [{ jitter: null }, /jitter: expected a share/],
    [{ jitter: { add: ['5m', '1m'] } }, /jitter\.add: put the shorter duration first/],
    [{ jitter: { add: ['1m', 'x'] } }, /jitter\.add\[1\]: .*\(got "x"\)/],
    [{ loadTimeout: 0 }, /loadTimeout: must be at least 1ms \(got 0\)/],
    [{ singleflight: true }, /singleflight: expected "fleet", "process" or false \(got true\)/],
    [{ tags: 'catalog' }, /tags: expected an array of strings \(got "catalog"\)/],
    [{ values: 'clone' }, /values: expected "copy" or "shared" \(got "clone"\)/],
    [{ enabled: 'maybe' }, /enabled: expected true or false/],
    [{ maxConcurrentLoads: 0 }, /maxConcurrentLoads: expected a whole number from 1/],
    [{ schema: { type: 'object' } }, /schema: expected a Standard Schema/],
    [{ bloom: { capacity: 10 } }, /bloom\.keys: expected a function/],
    [{ bloom: { keys: () => [] } }, /bloom\.capacity: expected a whole number/],
    [{ classes: [Date] }, /classes: expected classes by name/],
    [{ classes: { Secretive } }, /classes\.Secretive: .*\{ class, encode, decode \}/],
    [{ classes: { URL } }, /classes\.URL: .*\{ class, encode, decode \}/],
    [{ classes: { Secretive: { class: Secretive } } }, /classes\.Secretive\.encode: expected a function/],
    [{ tiers: { type: 'memory' } }, /tiers: expected an array/],
    [{ tiers: ['memory'] }, /tiers\[0\]: expected \{ type: "memory" \}.*\(got "memory"\)/],
    [{ tiers: [{ type: 'memcached' }] }, /tiers\[0\]\.type: expected .*"memory".*\(got "memcached"\)/],
    [withMemory({ maxEntrys: 5 }), /tiers\[0\]: unknown option "maxEntrys": did you mean "maxEntries"\?/],
    [withMemory({ maxEntries: '10,000' }), /tiers\[0\]\.maxEntries: .*without separators \(got "10,000"\)/],
    [withMemory({ maxBytes: 'lots' }), /tiers\[0\]\.maxBytes: .*"64 MiB"/],
    [{ tiers: [{ type: 'redis', url }] }, /name: a cache with a shared tier needs a name/],
    [{ tiers: [mapTier()] }, /name: a cache with a shared tier needs a name/],
    [{ name: 'app', tiers: [{ ...mapTier(), delete: undefined }] }, /tiers\[0\]\.delete: .*function/],
    [withRedis({ url: undefined }), /tiers\[0\]: set one of url.*environment variable missing/],
    [withRedis({ url: '' }), /tiers\[0\]: set one of url/],
    [withRedis({ url: 'localhost:6379' }), /tiers\[0\]\.url: expected redis:\/\//],
    [withRedis({ url, cluster: [url] }), /give only one of url and cluster/],
    [withRedis({ cluster: [url, undefined] }), /set every URL of cluster/],
    [withRedis({ sentinel: { urls: [url] } }), /set sentinel\.name/],
    [withRedis({ client: { get() {}, duplicate() {} } }), /tiers\[0\]\.client: expected an ioredis 5 or 6 client/],
    [{ environments: { production: { tll: 1 } } }, /environments\.production: unknown option "tll"/],
    [{ environments: { production: { environments: {} } } }, /environments\.production: unknown option/],
    [{ environments: { Test: {}, test: {} } }, /letter case/],
    [null, /expected an object \(got null\)/],
    [{ ttl: 'x', nullTtl: 'y' }, /ttl: .*"x".*; nullTtl: .*"y"/],
  ])('%j', (config, message) => {
    expect(refusal(config).message).toMatch(message)
  })

  it('from createCache, a namespace and a call alike, hit or miss', async () => {
    const typo = { tll: '1m' } as never
    const hint = 'did you mean "ttl"?'
    const cache = testCache()
    expect(() => createCache(typo)).toThrow(hint)
    expect(() => cache.namespace('n', typo)).toThrow(hint)
    expect(() => cache.wrap(() => 1, { key: () => 1, tll: 1 } as never)).toThrow(hint)
    await cache.set('hit', 1, { ttl: '1m' })
    for (const key of ['hit', 'miss']) {
      await expect(cache.getOrSet(key, () => 1, typo)).rejects.toThrow(hint)
      for (const options of [
        { ttl: '300' },
        { ttl: -1 },
        { tags: [''] },
        { jitter: '1m' },
        { values: 'copy' },
        60,
        null,
        ['1m'],
      ]) {
        await expect(cache.getOrSet(key, () => 1, options as never)).rejects.toMatchObject({ code: 'INVALID_CONFIG' })
      }
    }
    await expect(cache.set('hit', 2, typo)).rejects.toThrow(hint)
    expect(await cache.has('hit')).toBe(false)
  })
})

it.each([
  withRedis({ url: 'redis://user:hunter2@127.0.0.1:port' }),
  withRedis({ url: 'redis://:hunter2#x@127.0.0.1' }),
  withRedis({ url: 'redis://127.0.0.1?password=hunter2' }),
  withRedis({ url: 'hunter2' }),
  withRedis({ url, password: 'hunter2' }),
  withRedis({ uri: 'redis://:hunter2@127.0.0.1' }),
  withRedis({ url, timeout: 'redis://:hunter2@127.0.0.1' }),
  withRedis({ url: 'redis://:hunter2@127.0.0.1', timeout: 'soon' }),
  withRedis({ cluster: 'redis://:hunter2@127.0.0.1' }),
  withRedis({ sentinel: { name: 'm', urls: ['hunter2'], password: 'hunter2', db: -1 } }),
  withRedis({ client: { options: { password: 'hunter2' } } }),
  { tiers: ['redis://:hunter2@127.0.0.1'] },
  { 'redis://:hunter2@127.0.0.1': true },
  'redis://:hunter2@127.0.0.1',
])('keeps the password out of the error for %j', (config) => {
  expect(inspect(refusal(config), { depth: null })).not.toContain('hunter2')
})

it('refuses any other data with a config error, and never crashes', () => {
  const names = [
    'ttl',
    'jitter',
    'tags',
    'tiers',
    'enabled',
    'classes',
    'bloom',
    'schema',
    'environments',
    'name',
    'values',
  ]
  const junk = fc.anything({ withBigInt: true, withNullPrototype: true, withMap: true, withDate: true, maxDepth: 2 })
  const odd = fc.oneof(
    junk,
    fc.constantFrom(Symbol('odd'), () => 1),
  )
  const property = fc.property(fc.dictionary(fc.constantFrom(...names), odd, { maxKeys: 2 }), (config) => {
    if (cacheConfigSchema.safeParse(config).success) expect(resolveConfig(config).tiers).toBeInstanceOf(Array)
    else expect(refusal(config).message).not.toContain('\n')
  })
  fc.assert(property, { seed: 1, numRuns: 1000 })
})

it('takes a config whose every value is text, as from the environment, and its own output', () => {
  const typed = {
    name: ' shop ',
    enabled: 'Yes',
    ttl: '1.5 Hours',
    jitter: '10%',
    refreshAhead: '0.8',
    softTimeout: 'off',
    singleflight: 'Process',
    maxConcurrentLoads: '20',
    tiers: [
      { type: 'Memory', maxEntries: '500', maxBytes: '1 MiB', eviction: 'S3-FIFO' },
      { type: 'REDIS', url: ` ${url}/2\n`, compressAbove: '4kb' },
    ],
  }
  const settings = resolveConfig(typed)
  expect(settings).toMatchObject({
    name: 'shop',
    enabled: true,
    ttl: 5_400_000,
    jitter: 0.1,
    refreshAhead: 0.8,
    softTimeout: Infinity,
    singleflight: 'process',
    maxConcurrentLoads: 20,
    tiers: [
      { type: 'memory', maxEntries: 500, maxBytes: 2 ** 20, eviction: 's3fifo' },
      { type: 'redis', url: `${url}/2`, compressAbove: 4096 },
    ],
  })
  expect(resolveConfig(cacheConfigSchema.parse(typed))).toEqual(settings)
})

describe('environments', () => {
  const config = {
    ttl: 1,
    nullTtl: 2,
    environments: { production: { ttl: 3 }, Staging: { ttl: 4, nullTtl: undefined } },
  }

  it.each([
    ['production', undefined, 3],
    ['production', 'staging', 4],
    ['production', '', 3],
    ['PRODUCTION ', undefined, 3],
    ['development', undefined, 1],
    [undefined, undefined, 1],
    ['constructor', undefined, 1],
  ])('with NODE_ENV %j and environment %j, the ttl is %i', (variable, environment, ttl) => {
    vi.stubEnv('NODE_ENV', variable)
    expect(resolveConfig({ ...config, environment })).toMatchObject({ ttl, nullTtl: 2 })
  })

  it('needs connection settings only of the tiers in use', () => {
    const unset = { ...withRedis({ url: undefined }), environments: { test: { tiers: [] }, production: withRedis({}) } }
    expect(resolveConfig({ ...unset, environment: 'test' }).tiers).toEqual([])
    expect(refusal({ ...unset, environment: 'production' }).message).toContain('environments.production.tiers[0]')
    expect(refusal({ ...unset, environment: 'other' }).message).toContain('config: tiers[0]')
  })

  it.each([
    [false, 'loaded'],
    [' Off', 'loaded'],
    [undefined, null],
    [{ capacity: 10, keys: () => ['k'] }, 'loaded'],
  ])("with bloom: %j over the config's empty filter, a load gives %j", async (bloom, result) => {
    const environments = { test: { bloom: bloom as false } }
    const cache = testCache({ bloom: { capacity: 10, keys: () => [] }, environments, environment: 'test' })
    await cache.ready()
    expect(await cache.getOrSet('k', () => 'loaded')).toBe(result)
  })

  it("names the fault in an environment's filter", () => {
    const { message } = refusal({ environments: { test: { bloom: { capacity: 0, keys: () => [] } } } })
    expect(message).toMatch(/environments\.test\.bloom\.capacity: expected a whole number .* \(got 0\)/)
  })

  it('ranks call, namespace, environment, config and default', async () => {
    const life = async (cache, options?) => {
      await cache.set('k', 1, options)
      const { age, remaining } = await cache.inspect('k')
      return (age + remaining) / 60_000
    }
    const layered = { jitter: 0, ttl: '4m', environments: { live: { ttl: '3m' } } }
    const cache = testCache({ ...layered, environment: 'live' })
    const namespace = cache.namespace('n', { ttl: '2m' })
    const outer = [await life(cache), await life(testCache(layered)), await life(testCache({ jitter: 0 }))]
    expect([await life(namespace, { ttl: '1m' }), await life(namespace, { ttl: undefined }), ...outer]).toEqual([
      1, 2, 3, 4, 5,
    ])
  })
})

describe('TIERCACHE_ENABLED', () => {
  it.each(['false', 'FALSE', '0', 'Off', 'no', ' false\r'])('%j overrides every `enabled`', (value) => {
    vi.stubEnv('TIERCACHE_ENABLED', value)
    const cache = testCache({ enabled: true })
    expect([cache.enabled, cache.namespace('n', { enabled: true }).enabled]).toEqual([false, false])
  })

  it.each(['true', '1', '', undefined])('%j leaves it to the config', (value) => {
    vi.stubEnv('TIERCACHE_ENABLED', value)
    expect([testCache().enabled, testCache({ enabled: false }).enabled]).toEqual([true, false])
  })

  it('is refused if it is neither', () => {
    vi.stubEnv('TIERCACHE_ENABLED', 'flase')
    expect(refusal({}).message).toMatch(/TIERCACHE_ENABLED: expected true or false.*"flase"/)
  })

  it('gives way to enable(), which leaves off what is configured off', () => {
    vi.stubEnv('TIERCACHE_ENABLED', 'off')
    const cache = testCache()
    const namespaces = [true, false].map((enabled) => cache.namespace(`${enabled}`, { enabled }))
    cache.enable()
    expect([cache, ...namespaces].map(({ enabled }) => enabled)).toEqual([true, true, false])
  })
})
