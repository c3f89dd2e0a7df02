import { setImmediate as yieldToIo, setTimeout as sleep } from 'node:timers/promises'
import type { createCache } from '../../src/index.js'
import { until } from '../support/until.js'
import { Checker, type Rollback } from './checker.js'
import { CacheNode, LOAD_TIMEOUT, TIMEOUT } from './node.js'
import { TABLES, Table } from './origin.js'
import { Random } from './random.js'
import type { Fault, Stage } from './stage.js'

const NODES = 4
const CALLERS_PER_NODE = 12
const ROWS = 240
const BEAT = TIMEOUT / 10
/** A call may wait for this node's earlier write or mark, then for a read, then for a fill. */
export const TIER_DEADLINE = 3 * TIMEOUT

export interface HistoryOptions {
  createCache: typeof createCache
  startStage: (nodes: number) => Promise<Stage>
  seed: number
  maxLag?: number
  /** It runs until all of these are reached, or until the first violation. */
  seconds?: number
  operations?: number
  faults?: number
  /** Every kind of fault has been injected. */
  everyFault?: boolean
  /** Names of the faults to inject; all by default. */
  only?: string[]
  onProgress?: (totals: Totals) => void
}

export type Totals = History['totals']

/** Several nodes read and write one origin while faults are injected, and each answer is checked as it comes. */
export class History {
  readonly maxLag: number
  readonly checker: Checker
  readonly tables: Table[]
  readonly nodes: CacheNode[] = []
  readonly totals = {
    seconds: 0,
    /** Calls to a cache. A batch is one. */
    operations: 0,
    /** Keys read, each of them checked. */
    reads: 0,
    invalidations: 0,
    unsynced: 0,
    /** Reads of a value that another node had invalidated less than `maxLag` before. */
    excused: 0,
    hits: { memory: 0, redis: 0, stale: 0, filtered: 0, loads: 0 },
    faults: 0,
    faultsByKind: {} as Record<string, number>,
    errorEvents: {} as Record<string, number>,
    /** In milliseconds for which the event loop was running. */
    longest: { withoutLoader: 0, withLoader: 0 },
    violations: [] as string[],
  }
  private readonly startedAt = Date.now()
  private readonly recent: string[] = []
  private readonly pending = new Set<{ call: string; began: number; limit: number }>()
  /** Deadlines are held against a clock that stands still while this process is starved, as the cache's own does. */
  private steady = 0
  private untried = new Set<string>()
  private stopped = false

  private constructor(private readonly options: HistoryOptions) {
    this.maxLag = options.maxLag ?? 400
    this.checker = new Checker(this.maxLag)
    this.tables = TABLES.map((spec) => new Table(spec, ROWS, this.checker))
  }

  static async run(options: HistoryOptions) {
    const stage = await options.startStage(NODES)
    const history = new History(options)
    try {
      await history.play(stage)
    } finally {
      history.stopped = true
      await Promise.all(history.nodes.map((node) => node.cache.close()))
      await stage.stop()
    }
    return history.totals
  }

  async timed<T>(call: string, loads: boolean, work: () => Promise<T>) {
    const timing = { call, began: this.steady, limit: TIER_DEADLINE + (loads ? LOAD_TIMEOUT : 0) }
    this.pending.add(timing)
    try {
      return await work()
    } finally {
      this.pending.delete(timing)
      this.totals.operations++
      const kind = loads ? 'withLoader' : 'withoutLoader'
      this.totals.longest[kind] = Math.max(this.totals.longest[kind], this.steady - timing.began)
    }
  }

  violate(violation: string | undefined) {
    if (violation === undefined || this.totals.violations.length >= 3) return
    this.totals.violations.push(
      `${violation}\n  now: ${Date.now()}\n  latest faults:\n    ${this.recent.join('\n    ')}`,
    )
    this.stopped = true
  }

  noteError(code: string, message: string) {
    const { errorEvents } = this.totals
    errorEvents[code] = (errorEvents[code] ?? 0) + 1
    // No fault writes bytes of its own or makes a script fail, so either would be the cache's doing.
    if (code === 'BAD_ENTRY' || /user_script:\d+: (attempt|bad argument)/.test(message)) this.violate(message)
  }

  /** Resolves once every node is using Redis again. */
  async recover(rollback?: Rollback) {
    if (rollback) rollback.endedAt = Date.now()
    const recovering = this.nodes.map(async (node) => {
      await until(`node ${node.index} has recovered`, () => node.recovered())
      if (rollback) rollback.recoveredAt[node.index] = Date.now()
    })
    await Promise.all(recovering)
  }

  private async play(stage: Stage) {
    const { options } = this
    for (let index = 0; index < NODES; index++)
      this.nodes.push(new CacheNode(this, index, options.createCache, stage.tier(index)))
    await this.recover()
    const lanes = stage.lanes
      .map((lane) => Object.entries(lane).filter(([name]) => options.only?.includes(name) ?? true))
      .filter((lane) => lane.length > 0)
    this.untried = new Set(lanes.flat().map(([name]) => name))
    const unknown = options.only?.find((name) => !this.untried.has(name))
    if (unknown) throw new Error(`This topology has no fault called "${unknown}"`)

    const timers = [setInterval(() => this.beat(), BEAT), setInterval(() => options.onProgress?.(this.tally()), 10_000)]
    const random = (actor: string) => new Random(options.seed, actor)
    const callers = this.nodes.flatMap((node) =>
      Array.from({ length: CALLERS_PER_NODE }, (_, caller) => this.call(node, random(`${node.index}.${caller}`))),
    )
    try {
      await Promise.all(lanes.map((lane, index) => this.inject(lane, random(`faults ${index}`))))
      // What the last fault left behind shows only after `maxLag`.
      if (!this.stopped) await this.recover().then(() => sleep(2 * this.maxLag))
    } finally {
      this.stopped = true
      // A call that hangs is a violation, and is not waited for.
      await Promise.race([
        Promise.all(callers),
        until('calls end', () => this.totals.violations.length > 0 || this.pending.size === 0),
      ])
      timers.forEach(clearInterval)
      this.tally()
    }
  }

  private async call(node: CacheNode, random: Random) {
    for (let calls = 1; !this.stopped; calls++) {
      await node.step(random).catch((error) => this.violate(`a call failed: ${error.stack}`))
      // Memory hits alone would never let a message in.
      if (calls % 4 === 0) await yieldToIo()
    }
  }

  /** One lane's faults come one at a time, each kind once a round. Lanes overlap. */
  private async inject(lane: [string, Fault][], random: Random) {
    const { totals } = this
    for (let round: typeof lane = []; !this.stopped && !this.done; ) {
      if (round.length === 0) round = [...lane]
      const [[name, fault]] = round.splice(random.below(round.length), 1)
      await sleep(100 + random.below(2 * this.maxLag))
      this.log(name)
      // Mostly short, but often enough longer than `maxLag`.
      await fault({ history: this, random, linger: () => sleep(random.next() ** 2 * 2.5 * this.maxLag) })
      this.log(`${name}: over`)
      totals.faults++
      totals.faultsByKind[name] = (totals.faultsByKind[name] ?? 0) + 1
      this.untried.delete(name)
    }
  }

  private get done() {
    const { seconds = 0, operations = 0, faults = 0, everyFault } = this.options
    const enough = this.totals.operations >= operations && this.totals.faults >= faults
    return enough && Date.now() - this.startedAt >= seconds * 1000 && !(everyFault && this.untried.size > 0)
  }

  private log(line: string) {
    if (this.recent.push(`${Date.now()} ${line}`) > 12) this.recent.shift()
  }

  private beat() {
    this.steady += BEAT
    for (const { call, began, limit } of this.pending) {
      if (this.steady - began > limit) this.violate(`G4: ${call} outlasted its deadline of ${limit} ms`)
    }
    if (this.steady % (4 * BEAT) !== 0) return
    for (const node of this.nodes) if (node.held === 0) this.checker.replayed(node.index)
  }

  private tally() {
    const stats = this.nodes.map((node) => node.cache.stats())
    const sum = (count: (one: (typeof stats)[0]) => number) => stats.reduce((total, one) => total + count(one), 0)
    return Object.assign(this.totals, {
      seconds: Math.round((Date.now() - this.startedAt) / 1000),
      excused: this.checker.excused,
      hits: {
        memory: sum(({ tiers }) => tiers.memory?.hits ?? 0),
        redis: sum(({ tiers }) => tiers.redis.hits),
        stale: sum(({ staleHits }) => staleHits),
        filtered: sum(({ filtered }) => filtered),
        loads: sum(({ loads }) => loads),
      },
    })
  }
}
