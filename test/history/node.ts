import { setTimeout as sleep } from 'node:timers/promises'
import type { Cache, createCache, EntryOptions, RedisTierOptions } from '../../src/index.js'
import type { Read, Value } from './checker.js'
import type { History } from './history.js'
import type { Row, Table } from './origin.js'
import type { Random } from './random.js'

export const TIMEOUT = 150
export const LOAD_TIMEOUT = 600

/** Nodes differ, so that between them they lean on memory, on Redis, and on both. */
const MEMORY = [
  [{ type: 'memory' }],
  [{ type: 'memory', eviction: 's3fifo' }],
  [{ type: 'memory', maxEntries: 200 }],
  [],
] as const

class OriginFailure extends Error {}

/** One cache with its own connections, and what a service would do with it. */
export class CacheNode {
  readonly cache: Cache<any>
  private readonly spaces = new Map<Table, Cache<any>>()

  constructor(
    private readonly history: History,
    readonly index: number,
    create: typeof createCache,
    redis: Partial<RedisTierOptions>,
  ) {
    this.cache = create<any>({
      name: 'history',
      tiers: [...MEMORY[index % MEMORY.length], { type: 'redis', timeout: TIMEOUT, lease: 400, ...redis }],
      maxLag: history.maxLag,
      ttl: '30s',
      loadTimeout: LOAD_TIMEOUT,
    })
    this.cache.on('error', ({ code, message }) => history.noteError(code, message))
    for (const table of history.tables) this.spaces.set(table, this.open(table))
  }

  get held() {
    return this.cache.stats().tiers.redis.held
  }

  /** Whether every shard takes its writes, and it has nothing left to replay. */
  async recovered() {
    const { synced } = await this.cache.deleteByTag('probe')
    return synced && this.held === 0 && this.cache.stats().tiers.redis.state === 'up'
  }

  /** One call to the cache. */
  step(random: Random) {
    const table = random.pick(this.history.tables)
    const roll = random.next()
    if (roll < 0.975) return this.read(table, random)
    if (roll < 0.9995) return this.writeRows(table, random)
    return this.writeMarks(table, random)
  }

  private open(table: Table) {
    const { path, tags, stale, bloom, singleflight } = table.spec
    const [outer, inner] = path.split('/')
    return (inner ? this.cache.namespace(outer) : this.cache).namespace(inner ?? outer, {
      ...(singleflight !== undefined && { singleflight }),
      ...(tags === 'computed' && { tags: (value: Value) => value.marks.slice(0, 1) }),
      ...(stale && { ttl: 700, staleWhileRevalidate: '2s', staleIfError: '20s', refreshAhead: 0.6, softTimeout: 20 }),
      ...(bloom && { bloom: { capacity: table.rows.length, keys: () => table.keys(), rebuildEvery: '1.5s' } }),
    })
  }

  /** One row or several. A batch shares its options, so under static tags it stays within one tag. */
  private choose(table: Table, random: Random, skew: number, many: boolean) {
    const first = table.pick(random, skew)
    const rows = new Set([first])
    for (let more = many ? 2 + random.below(8) : 0; more > 0; more--) rows.add(table.pick(random, skew))
    if (table.spec.tags !== 'static') return { rows: [...rows] }
    const tag = table.tagOf(first)
    const options: EntryOptions<any> = { tags: [tag] }
    return { rows: many ? table.rows.filter((row) => table.tagOf(row) === tag) : [first], options }
  }

  private async load(table: Table, rows: Row[], random: Random) {
    const { checker } = this.history
    const born = checker.tick()
    const values = rows.map((row) => table.read(row, this.index, born))
    const roll = random.next()
    if (roll < 0.0003) await sleep(2 * LOAD_TIMEOUT)
    else if (roll < 0.03) await sleep(random.below(120))
    else if (roll < 0.4) await sleep(random.below(4))
    if (roll > 0.99) throw new OriginFailure()
    const loaded = checker.tick()
    return values.map((value) => value && { ...value, loaded })
  }

  private async read(table: Table, random: Random) {
    const { history } = this
    const space = this.spaces.get(table) as Cache<any>
    const roll = random.next()
    const call =
      roll < 0.7 ? 'getOrSet' : roll < 0.85 ? 'get' : roll < 0.94 ? 'peek' : roll < 0.98 ? 'getOrSetMany' : 'getMany'
    const loads = call.startsWith('getOrSet')
    const { rows, options } = this.choose(table, random, 2, call.endsWith('Many'))
    const keys = rows.map((row) => row.key)
    const loadMany = async (wanted: number[]) => {
      const values = await this.load(
        table,
        wanted.map((key) => table.rows[key]),
        random,
      )
      return new Map(wanted.map((key, at) => [key, values[at]]))
    }
    const ask = async () => {
      if (call === 'peek') return [space.peek(keys[0])]
      if (call === 'get') return [await space.get(keys[0])]
      if (call === 'getMany') return space.getMany(keys)
      if (call === 'getOrSetMany') return space.getOrSetMany(keys, loadMany, options)
      return [await space.getOrSet(keys[0], async () => (await this.load(table, rows, random))[0], options)]
    }
    const mayBeStale = loads && table.spec.stale === true
    const start = { call, node: this.index, called: history.checker.tick(), calledAt: Date.now(), mayBeStale }
    let values: (Value | null | undefined)[]
    try {
      values = await history.timed(call, loads, ask)
    } catch (error: any) {
      if (loads && (error instanceof OriginFailure || error.code === 'LOAD_TIMEOUT')) return
      throw error
    }
    rows.forEach((row, at) => this.judge({ ...start, id: row.id }, row, values[at], loads))
  }

  private judge(read: Read, row: Row, value: Value | null | undefined, loads: boolean) {
    const { checker, totals } = this.history
    totals.reads++
    if (value) this.history.violate(checker.judge(read, value))
    else if (value === null && row.exists && row.settingAbsent === 0)
      this.history.violate(checker.judgeAbsence(read, row.absentUntil))
    else if (value === undefined && loads) this.history.violate(`${read.call} of ${row.id} gave undefined`)
  }

  private async writeRows(table: Table, random: Random) {
    const space = this.spaces.get(table) as Cache<any>
    const call = random.pick([
      'set',
      'set',
      'set',
      'delete',
      'delete',
      'delete',
      'expire',
      'expire',
      'setMany',
      'deleteMany',
    ])
    const { rows, options } = this.choose(table, random, 5, call.endsWith('Many'))
    for (const row of rows) table.update(row, random)
    const born = this.history.checker.tick()
    const entries = rows.map((row) => [row.key, table.read(row, this.index, born)] as const)
    const [[key, value]] = entries
    const change = () => {
      if (call === 'set') return space.set(key, value, options)
      if (call === 'setMany') return space.setMany(entries, options)
      if (call === 'deleteMany') return space.deleteMany(rows.map((row) => row.key))
      return call === 'delete' ? space.delete(key) : space.expire(key)
    }
    const absent = call.startsWith('set') ? rows.filter((row) => !row.exists) : []
    for (const row of absent) row.settingAbsent++
    await this.invalidate(
      call,
      rows.map((row) => row.id),
      change,
      born,
    )
    for (const row of absent) {
      row.settingAbsent--
      row.absentUntil = this.history.checker.tick()
    }
  }

  private writeMarks(table: Table, random: Random) {
    const space = this.spaces.get(table) as Cache<any>
    if (random.chance(0.002)) return this.invalidate('clear', ['/'], () => this.cache.clear())
    if (random.chance(0.08)) return this.invalidate('clear', [`/${table.spec.path}`], () => space.clear())
    const tagged = random.pick(this.history.tables.filter(({ spec }) => spec.tags))
    const row = tagged.pick(random, 3)
    const tag = tagged.tagOf(row)
    tagged.update(row, random)
    return this.invalidate('deleteByTag', [tag], () => space.deleteByTag(tag))
  }

  private async invalidate(
    call: string,
    subjects: string[],
    change: () => Promise<{ synced: boolean }>,
    tick?: number,
  ) {
    const { history } = this
    const invalidation = history.checker.invalidating(call, this.index, subjects, tick)
    const { synced } = await history.timed(call, false, change)
    history.checker.invalidated(invalidation, synced)
    history.totals.invalidations++
    if (!synced) history.totals.unsynced++
  }
}
