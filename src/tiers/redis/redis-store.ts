import type { RedisSettings } from '../../config/tier-options.js'
import { atMost } from '../../runtime/timers.js'
import { idOf, pathOfId } from '../../values/keys.js'
import { Backlog, type HeldKind } from '../backlog.js'
import { tierFailure } from '../decode.js'
import {
  type Bell,
  type Change,
  DOWN,
  type Fleet,
  type Host,
  type Question,
  type Ref,
  type SharedFilter,
  type Store,
} from '../store.js'
import { Admissions } from './admissions.js'
import { writeEntry } from './entry-writer.js'
import { SWITCH } from './ledger.js'
import { LedgerWriter } from './ledger-writer.js'
import { Link } from './link.js'
import { releaseOrphan } from './operation.js'
import type { Pulse } from './pulse.js'
import { Reader } from './reader.js'
import { RedisFilter } from './redis-filter.js'

/** Above this share of misses, asking by script saves more round trips than it costs Redis over MGET. */
const CLAIM_FIRST_ABOVE = 0.2

/** Redis as a store: the front of this folder. What it cannot deliver, it holds for replay. */
export class RedisStore implements Store, Fleet {
  readonly fleet: Fleet = this
  readonly backlog: Backlog
  private readonly link: Link
  private readonly reader: Reader
  private readonly writer: LedgerWriter
  private readonly admissions: Admissions
  private started: Promise<void> | undefined
  /** A faster tier may have told of a mark whose message from this one is still on its way. */
  private doubted = true

  constructor(
    readonly name: string,
    settings: RedisSettings,
    host: Host,
  ) {
    this.backlog = new Backlog({
      apply: (kind, subject) => this.replay(kind, subject),
      reset: () => this.writer.reset().then(Boolean),
      wake: () => void this.backlog.replay(),
    })
    this.link = new Link(name, settings, host, this.backlog, () => host.stateChanged(this))
    this.reader = new Reader(this.link)
    this.writer = new LedgerWriter(this.link)
    this.admissions = new Admissions(this.link)
  }

  get up(): boolean {
    return this.link.up
  }

  get expectsMiss(): boolean {
    return this.reader.missRate > CLAIM_FIRST_ABOVE
  }

  get trustedUntil(): number {
    return this.link.trustedUntil
  }

  start(): Promise<void> {
    this.started ??= this.link.start()
    return this.started
  }

  async ready(): Promise<void> {
    const first = this.link.starting
    await this.start()
    if (!this.up && !(first && this.link.lastFailure)) await this.link.checkAll()
    if (!this.up) throw this.link.lastFailure ?? tierFailure(this.name, 'it is not connected')
  }

  ask(question: Question): void {
    if (question.copies) this.askToCopy(question)
    else this.reader.ask(question)
  }

  doubt(): void {
    this.doubted = true
  }

  write({ id }: Ref, change: Change, done: (reached: boolean) => void): void {
    // An entry that should already be gone must not be kept as a stale one.
    writeEntry(this.link, id, change === 'expire' && this.backlog.coversKey(id) ? 'delete' : change, (reached) => {
      // An `expire` cannot stand in for a `delete` that its own reply has shown to be lost.
      if (!reached) this.backlog.hold('key', id)
      else if (change !== 'expire') this.backlog.drop('key', id)
      done(reached)
    })
  }

  async mark(marks: readonly string[]): Promise<boolean> {
    const outcome = await this.writer.mark(marks)
    if (!outcome) for (const mark of marks) this.backlog.hold('mark', mark)
    return outcome && outcome.everywhere
  }

  trusts(id: string, time: number): boolean {
    return time < this.link.trustedUntil || time < this.pulseOf(id).trustedUntil
  }

  hears(id: string, time: number): boolean {
    return (this.up && time < this.link.trustedUntil) || this.pulseOf(id).hears(time)
  }

  listen(id: string): Bell {
    return this.link.bells.listen(id)
  }

  async setSwitch(path: string, on: boolean): Promise<boolean> {
    for (const state of '01') this.backlog.drop('switch', state + path)
    const outcome = await this.writer.amend(SWITCH + path, on)
    if (!outcome) this.backlog.hold('switch', Number(on) + path)
    return outcome && outcome.everywhere
  }

  admit(path: string, key: string, configured: boolean): Promise<boolean> | undefined {
    const { ledger, starting } = this.link
    // Before the ledger has been read, any namespace may have a filter.
    if (!configured && ledger.loaded && !ledger.hasFilter(path)) return undefined
    return this.admissions.add(idOf(path, key), starting ? this.start() : undefined)
  }

  filter(path: string, bits: number, hashes: number): SharedFilter {
    return new RedisFilter(this.link, { admissions: this.admissions, writer: this.writer }, path, `${bits}x${hashes}`)
  }

  async close(): Promise<void> {
    const { settings, topology } = this.link
    const leave = async (): Promise<void> => {
      await Promise.all([this.link.leases.releaseAll(), this.backlog.replay()])
      for (const shard of topology.shards) shard.pulse.stop()
      await Promise.all(topology.shards.map((shard) => shard.signOff()))
    }
    await atMost(settings.timeout, leave())
    this.link.close()
  }

  /** A copy is stamped as newer than all the marks of its own tier, so the original is judged by no fewer. */
  private askToCopy(question: Question): void {
    const { ledger, topology } = this.link
    if (!this.doubted && !ledger.behind) return this.reader.ask(question)
    if (topology.home.pulse.broken) return question.replied(DOWN)
    if (this.doubted) ledger.suspect()
    this.doubted = false
    ledger.current().then(
      () => this.reader.ask(question),
      () => question.replied(DOWN),
    )
  }

  private pulseOf(id: string): Pulse {
    return this.link.topology.shardOf(this.link.names.prefix + id).pulse
  }

  private async replayKey(id: string): Promise<boolean> {
    if (!(await new Promise((done) => writeEntry(this.link, id, 'delete', done)))) return false
    // A filter may have been built while this process was cut off.
    return !this.link.ledger.hasFilter(pathOfId(id)) || this.admissions.try(id)
  }

  private replay(kind: HeldKind, subject: string): Promise<boolean> | false {
    if (kind === 'key') return !this.pulseOf(subject).broken && this.replayKey(subject)
    if (kind === 'lease') return releaseOrphan(this.link, subject)
    if (kind === 'filter') return this.admissions.try(subject)
    if (kind === 'mark') return this.writer.mark([subject]).then(Boolean)
    if (kind === 'switch') return this.writer.amend(SWITCH + subject.slice(1), subject[0] === '1').then(Boolean)
    const shard = this.link.topology.byAnchor(Number(subject))
    return shard ? this.writer.notify(shard) : Promise.resolve(true)
  }
}
