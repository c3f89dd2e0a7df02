import type { Tier } from '../../config/types.js'
import { now } from '../../runtime/clock.js'
import { type CacheError, ignore } from '../../runtime/errors.js'
import { atMost, later, real } from '../../runtime/timers.js'
import { Cursor } from '../../values/cursor.js'
import { ROOT_PATH } from '../../values/keys.js'
import { Pen } from '../../values/pen.js'
import { StoredRecord, writeRecord } from '../../values/record.js'
import { Backlog } from '../backlog.js'
import { Decoder, tierFailure } from '../decode.js'
import { type Change, DOWN, type Host, type Item, type Question, type Ref, Reply, type Store } from '../store.js'
import { AbandonedWrites } from './abandoned.js'
import { GuardedTier } from './guarded-tier.js'
import { Markers } from './markers.js'

const FIRST_RETRY = 100
const LONGEST_RETRY = 1000
const RELAPSE_TIME = 5 * LONGEST_RETRY
const NOT_EXPIRED = '~ '
const HEADER_ROOM = 96

/** A user's tier as a store. Its bytes are `<expiredAt or ~> <sum of markers> <record>`, timed by the wall clock. */
export class CustomStore implements Store {
  readonly expectsMiss = true
  private readonly guarded: GuardedTier
  private readonly markers: Markers
  private readonly decoder: Decoder
  readonly backlog: Backlog
  private readonly abandoned: AbandonedWrites
  /** The last change of each key that is under way. The tier itself promises no order. */
  private readonly changing = new Map<string, Promise<boolean>>()
  private recovery: NodeJS.Timeout | undefined
  private lastFailure: CacheError | undefined
  private closed = false
  private pause = FIRST_RETRY
  private openedAt = -Infinity

  constructor(
    readonly name: string,
    private readonly tier: Tier,
    private readonly settings: { timeout: number; maxTtl: number },
    private readonly host: Host,
  ) {
    this.decoder = new Decoder(name, host)
    this.guarded = new GuardedTier(tier, settings.timeout, {
      failed: (error) => this.report(error),
      opened: () => this.opened(),
      abandoned: (key, bytes, ended) => this.abandoned.add(key, bytes, ended),
    })
    this.markers = new Markers(this.guarded, host.prefix, Math.min(host.maxLag, 1000))
    this.backlog = new Backlog({
      apply: (kind, subject) =>
        kind === 'mark' ? this.markers.revoke(subject) : this.inOrder(subject, () => this.eraseAgain(subject)),
      reset: () => this.markers.revoke(ROOT_PATH),
      wake: () => this.recover(0),
    })
    this.abandoned = new AbandonedWrites(
      (key) => this.hold('key', key.slice(host.prefix.length)),
      () => this.backlog.overflow(),
    )
  }

  get up(): boolean {
    return !this.guarded.open
  }

  async start(): Promise<void> {}

  async ready(): Promise<void> {
    if (!(await this.probe())) throw this.lastFailure
  }

  ask(question: Question): void {
    void this.read(question).then((reply) => question.replied(question.claims ? this.claim(question, reply) : reply))
  }

  private async read(ref: Ref): Promise<Reply> {
    const key = this.host.prefix + ref.id
    const bytes = this.backlog.coversKey(ref.id) ? undefined : await this.guarded.get(key)
    if (bytes === undefined) return DOWN
    if (bytes === null || this.abandoned.includes(key, bytes)) return new Reply()
    const cursor = new Cursor(bytes, 0)
    const expiredAt = cursor.number()
    const sum = cursor.number()
    const record = expiredAt >= 0 ? StoredRecord.read(cursor, ref.space) : undefined
    if (!this.decoder.accepts(ref, record) || this.backlog.coversLabel(record.label)) return new Reply()
    if (!(await this.markers.match(record.label.marks, sum))) return new Reply()
    const time = now()
    const entry = record.entry(ref.key, time, Date.now() - time, expiredAt === Infinity ? undefined : expiredAt)
    return this.decoder.complete(new Reply(), record, entry)
  }

  private claim(ref: Ref, reply: Reply): Reply {
    const fill = (item: Item | undefined, done: (accepted: boolean) => void): void => {
      // With no result there is only an old entry to remove, if that.
      if (!item && !reply.entry) return done(true)
      void this.inOrder(ref.id, () => this.change(ref, item ?? 'delete')).then(() => done(true))
    }
    if (!reply.down) reply.ticket = { begin: ignore, release: ignore, fill }
    return reply
  }

  write(ref: Ref, change: Change, done: (reached: boolean) => void): void {
    void this.inOrder(ref.id, () => this.change(ref, change)).then((reached) =>
      done(reached || this.hold('key', ref.id)),
    )
  }

  async mark(marks: readonly string[]): Promise<boolean> {
    const revoke = async (mark: string): Promise<boolean> =>
      (await this.markers.revoke(mark)) || this.hold('mark', mark)
    return (await Promise.all(marks.map(revoke))).every(Boolean)
  }

  doubt(): void {
    this.markers.forget()
  }

  async close(): Promise<void> {
    this.closed = true
    real.clearTimeout(this.recovery)
    await atMost(this.settings.timeout, this.backlog.replay())
    const closing = (async () => this.tier.close?.())().catch((error) => this.report(error))
    await atMost(Math.max(1000, this.settings.timeout), closing)
  }

  private inOrder(id: string, work: () => Promise<boolean>): Promise<boolean> {
    const turn = (this.changing.get(id)?.then(work) ?? work()).finally(() => {
      if (this.changing.get(id) === turn) this.changing.delete(id)
    })
    this.changing.set(id, turn)
    return turn
  }

  private async change(ref: Ref, change: Change): Promise<boolean> {
    if (change === 'delete') return this.erase(ref.id)
    if (change === 'expire') return this.expire(ref)
    const sum = await this.markers.issue(change.entry.label.marks)
    const time = now()
    const goneAt = change.entry.goneAtIn(time, this.settings.maxTtl)
    if (Number.isNaN(sum) || change.obsolete() || goneAt <= time) return this.erase(ref.id)
    const pen = new Pen(
      Buffer.allocUnsafe(HEADER_ROOM + change.entry.label.text.length + Buffer.byteLength(change.json)),
    )
    pen.ascii(NOT_EXPIRED)
    pen.number(sum)
    writeRecord(pen, change, { id: ref.id, shift: Date.now() - time, goneAt })
    const bytes = pen.written
    return (await this.guarded.set(this.host.prefix + ref.id, bytes, goneAt - time)) === true
  }

  private async expire(ref: Ref): Promise<boolean> {
    const { entry } = await this.read(ref)
    const time = now()
    entry?.expire(time)
    const bytes = entry && entry.goneAt > time ? await this.guarded.get(this.host.prefix + ref.id) : undefined
    if (!entry || !bytes) return this.erase(ref.id)
    if (bytes.toString('latin1', 0, NOT_EXPIRED.length) !== NOT_EXPIRED) return true
    const expired = Buffer.concat([Buffer.from(`${Date.now()} `), bytes.subarray(NOT_EXPIRED.length)])
    return (await this.guarded.set(this.host.prefix + ref.id, expired, entry.goneAt - time)) === true
  }

  private async erase(id: string): Promise<boolean> {
    return (await this.guarded.delete(this.host.prefix + id)) === true
  }

  private async eraseAgain(id: string): Promise<boolean> {
    const done = await this.guarded.deleteAgain(this.host.prefix + id)
    // To the back of the queue, so that it keeps no other key waiting.
    if (done === false) this.backlog.hold('key', id)
    return done === true
  }

  /** A tier that answers probes and fails real calls would otherwise be back in every call's way at once. */
  private opened(): void {
    const relapsed = real.now() - this.openedAt < RELAPSE_TIME + this.settings.timeout
    this.pause = relapsed ? Math.min(2 * this.pause, LONGEST_RETRY) : FIRST_RETRY
    this.openedAt = real.now()
    this.host.stateChanged(this)
    this.recover(this.pause)
  }

  private hold(kind: 'key' | 'mark', subject: string): false {
    this.backlog.hold(kind, subject)
    this.recover(this.up ? 0 : this.pause)
    return false
  }

  private async probe(): Promise<boolean> {
    const wasUp = this.up
    const answered = await this.guarded.probe(this.markers.keyOf(ROOT_PATH))
    if (answered && !wasUp) this.host.stateChanged(this)
    return answered
  }

  private recover(delay: number): void {
    if (this.closed) return
    this.recovery ??= later(delay, async () => {
      if (await this.probe()) await this.backlog.replay()
      this.recovery = undefined
      if (!this.up || this.backlog.size > 0)
        this.recover(Math.min(Math.max(2 * delay, this.up ? FIRST_RETRY : this.pause), LONGEST_RETRY))
    })
  }

  private report(error: unknown): void {
    this.lastFailure = tierFailure(this.name, error)
    this.host.report(this.lastFailure)
  }
}
