// A workload is: `tiers`, an `op` (hit, miss, write, batch, mixed or refused), and the fields of DEFAULTS.
// `peers` run beside tiercache, and `way` picks another way in (see contenders/tiercache.mjs).

const ALL = ['bentocache', 'cache-manager', 'layered-loader', 'async-cache-dedupe']
const COPYING = ['bentocache', 'cache-manager']
// async-cache-dedupe has one tier at a time.
const LAYERED = ['bentocache', 'cache-manager', 'layered-loader']
const QUICKEST = ['layered-loader', 'async-cache-dedupe']

const DEFAULTS = { op: 'hit', value: '300 B', keys: 10_000, callers: 1, peers: [] }
const memory = { tiers: 'memory' }
const copying = { ...memory, copying: true, peers: COPYING }
const redis = { tiers: 'redis', callers: 64, peers: ALL }
const both = { tiers: 'both', callers: 64, peers: LAYERED }
const zipf = { ...both, op: 'mixed', keys: 50_000, memory: 5000 }

const section = (rows) => Object.entries(rows).map(([title, row]) => ({ ...DEFAULTS, title, ...row }))
const sized = (value) => ({ value, keys: { '10 kB': 1000, '1 MB': 64 }[value] ?? 10_000 })

export const SECTIONS = {
  targets: section({
    'Memory hit, against peers that copy': { ...copying, target: 8 },
    'The same, 10 kB values': { ...copying, ...sized('10 kB'), target: 5 },
    "Memory hit, `values: 'shared'`": { ...memory, byReference: true, peers: ALL, target: 2 },
    'Memory hit, our default against peers that do not copy': { ...memory, peers: ALL },
    'Redis hit, 64 callers': { ...redis, target: 2.5 },
    'Redis hit, 1 caller, against bare ioredis': { ...redis, callers: 1, peers: ['ioredis'], target: 0.95 },
    '`getMany` of 100 from Redis': { ...redis, op: 'batch', callers: 1, target: 1.5 },
    'Miss, load and store in both tiers': { ...both, op: 'miss', target: 2.5 },
    '`set` in both tiers': { ...both, op: 'write', target: 2.5 },
    'Zipf, 2% writes': { ...zipf, target: 2 },
  }),

  floor: section({
    "Memory hit, `values: 'shared'`": { ...memory, byReference: true, peers: ['floor', 'layered-loader'] },
    'Redis hit, 64 callers': { ...redis, peers: ['floor', 'layered-loader'] },
    '`getMany` of 100 from Redis': { ...redis, op: 'batch', callers: 1, peers: ['floor', 'layered-loader'] },
    'Miss, load and store in both tiers': { ...both, op: 'miss', peers: ['floor', 'layered-loader'] },
    '`set` in both tiers': { ...both, op: 'write', peers: ['floor', 'cache-manager'] },
    'Zipf, 2% writes': { ...zipf, peers: ['floor', 'layered-loader'] },
  }),

  ways: section({
    '`getOrSet`': memory,
    '`get`': { ...memory, way: 'get' },
    '`peek`': { ...memory, way: 'peek' },
    'A namespace': { ...memory, way: 'namespace' },
    '`namespace()` inline': { ...memory, way: 'inline' },
    'Numbers as keys': { ...memory, numbers: true },
    '`wrap`': { ...memory, way: 'wrap' },
    '`@cached`': { ...memory, way: 'cached' },
    'Per-call options': { ...memory, way: 'options' },
    'Per-call tags': { ...memory, way: 'tags' },
    'With a Bloom filter': { ...memory, bloom: true },
    'With Redis behind': { tiers: 'both' },
    "`eviction: 's3fifo'`": { ...memory, eviction: 's3fifo' },
  }),

  wide: section({
    'Memory hit, 10 B': { ...copying, ...sized('10 B') },
    'Memory hit, 1 MB': { ...copying, ...sized('1 MB') },
    'Memory hit, two Dates a row': { ...copying, value: 'dates' },
    'Memory hit, a registered class': { ...copying, value: 'classes' },
    'Memory hit, 50 object shapes': { ...copying, value: 'shapes' },
    'Memory hit, 1,000,000 entries': { ...copying, keys: 1_000_000, peers: ['bentocache'] },
    'Memory miss and load': { ...copying, op: 'miss' },
    'Memory `set`': { ...copying, op: 'write' },
    'Refusal by the filter': { tiers: 'both', op: 'refused', bloom: true },
    'Disabled cache': { ...memory, op: 'miss', disabled: true },
    'Redis hit, 10 B': { ...redis, ...sized('10 B'), peers: QUICKEST },
    'Redis hit, 10 kB': { ...redis, ...sized('10 kB'), peers: QUICKEST },
    'Redis hit, 1 MB, 4 callers': { ...redis, ...sized('1 MB'), callers: 4, peers: QUICKEST },
    'Redis hit, two Dates a row': { ...redis, value: 'dates', peers: QUICKEST },
    'Redis hit, per-call options': { ...redis, way: 'options', peers: [] },
    'Redis hit, tagged': { ...redis, way: 'tags', peers: [] },
    'Redis hit, 1 ms of delay each way': { ...redis, delay: true, peers: QUICKEST },
    'Redis hit, Cluster of three': { ...redis, cluster: true, peers: [] },
    'Custom tier hit': { tiers: 'custom', callers: 64 },
    '`getOrSetMany` of 100 from Redis': {
      ...redis,
      op: 'batch',
      way: 'getOrSetMany',
      callers: 1,
      peers: ['layered-loader'],
    },
    'Miss, 1 caller': { ...both, op: 'miss', callers: 1, peers: ['layered-loader'] },
    'Miss, tagged': { ...both, op: 'miss', way: 'tags', peers: [] },
    '`set`, 10 kB': { ...both, op: 'write', ...sized('10 kB'), peers: ['layered-loader'] },
    '`set`, with a Bloom filter': { ...both, op: 'write', bloom: true, peers: [] },
    '`set`, Cluster of three': { ...both, op: 'write', cluster: true, peers: [] },
    '`@cachePut`': { ...both, op: 'write', way: 'cachePut', peers: [] },
    '`delete`': { ...both, op: 'write', way: 'delete', peers: [] },
    '`@cacheEvict`': { ...both, op: 'write', way: 'cacheEvict', peers: [] },
    '`deleteByTag`': { ...both, op: 'write', way: 'deleteByTag', peers: [] },
  }),
}
