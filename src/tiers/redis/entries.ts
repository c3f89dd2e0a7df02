import { now } from '../../runtime/clock.js'
import { ignore } from '../../runtime/errors.js'
import { StoredRecord, writeDeflatedRecord, writeRecord } from '../../values/record.js'
import { Decoder, goneAtIn } from '../decode.js'
import { type Change, DOWN, type Item, type Ref, type Reply } from '../store.js'
import type { ChangeJob, Result } from './batcher.js'
import type { Argument } from './connection.js'
import { Envelope } from './envelope.js'
import { Leases } from './leases.js'
import type { Link } from './link.js'
import { deleteMigrating, hasMoved } from './redirect.js'
import { Op, Outcome } from './scripts/entries.js'
import type { Shard } from './shard.js'

const NO_ARGUMENTS: Argument[] = []

/** A record, and its time to live as the scripts take it: 0 is for ever. */
export type Encoded = [ttl: string, record: Argument]

/** Reads, claims and writes of single entries. Each goes to the batcher of its key's shard. */
export class Entries {
  /** A moving average over recent reads. */
  missRate = 1
  readonly leases = new Leases(this)
  private readonly decoder: Decoder

  constructor(readonly link: Link) {
    this.decoder = new Decoder(link.name, link.host)
  }

  read(ref: Ref, redirected = false): Promise<Reply> {
    return this.ask(ref, (shard, key, resolve) => {
      shard.batcher.reads.add({
        key,
        done: (bytes) => {
          if (bytes === undefined || (bytes === 0 && redirected)) resolve(DOWN)
          else if (bytes === 0) resolve(this.relocate().then(() => this.read(ref, true)))
          else resolve(this.decode(ref, bytes && new Envelope(bytes)))
        },
      })
    })
  }

  claim(ref: Ref, seen: Buffer | undefined, exclusive: boolean): Promise<Reply> {
    return this.ask(ref, (_shard, key, resolve) => {
      const args = seen === undefined ? NO_ARGUMENTS : [new Envelope(seen).seen()]
      const job: ChangeJob = {
        op: seen === undefined ? Op.claim : Op.claimOver,
        key,
        args,
        done: (result) => {
          if (typeof result === 'object') resolve(this.contested(ref, new Envelope(result as Buffer), exclusive))
          else if (result !== Outcome.done) resolve(DOWN)
          else resolve({ ticket: this.leases.ticket(ref, job.token as string, true) })
          if (result === Outcome.done && seen === undefined) this.count(1)
        },
      }
      this.send(job)
    })
  }

  /** `false` if Redis was not reached. */
  write(id: string, change: Change): Promise<boolean> {
    return new Promise((resolve) => {
      const key = this.link.names.prefix + id
      const done = (result: Result | undefined): void => resolve(result !== undefined)
      if (change === 'delete') return this.send({ op: Op.delete, key, args: NO_ARGUMENTS, id, done })
      if (change === 'expire') {
        return this.send({ op: Op.expire, key, args: [`${this.link.topology.home.clock.earliest()}`], id, done })
      }
      this.encode(id, change, (args) => {
        if (args === undefined) this.send({ op: Op.delete, key, args: NO_ARGUMENTS, id, done })
        else this.send({ op: Op.set, key, args, id, item: change, bytes: args[1].length, done })
      })
    })
  }

  /** Calls `next`, at once unless the value is compressed first, and with nothing if it is not worth storing. */
  encode(id: string, { entry, json }: Item, next: (encoded: Encoded | undefined) => void): void {
    const { settings, topology, ledger } = this.link
    const time = now()
    const goneAt = goneAtIn(entry, time, settings.maxTtl)
    if (goneAt <= time || !ledger.loaded) return next(undefined)
    const place = { id, goneAt, shift: topology.home.clock.earliest() - time }
    const ttl = goneAt === Infinity ? '0' : `${goneAt - time}`
    if (json.length <= settings.compressAbove) return next([ttl, writeRecord(entry, json, place)])
    writeDeflatedRecord(entry, json, place).then(
      (record) => next([ttl, record]),
      () => next(undefined),
    )
  }

  /** Sends a change to its key's shard, following the key if it has moved. `done` gets no errors. */
  send(job: ChangeJob, redirected = false): void {
    const shard = this.link.topology.shardOf(job.key)
    const { done } = job
    job.done = (result) => {
      job.done = done
      if (result === Outcome.full) this.link.report(new Error('OOM: Redis is full, so the value was not stored'))
      if (!Array.isArray(result)) return done(result)
      const reason = result[0].toString()
      if (!hasMoved(reason)) this.link.report(new Error(reason))
      else if (!redirected) return void this.relocate().then(() => this.send(job, true))
      else if (job.id !== undefined) return void deleteMigrating(shard, job.id).then(done)
      done(undefined)
    }
    shard.batcher.changes.add(job)
  }

  private relocate(): Promise<void> {
    return this.link.topology.refresh(0).catch(ignore)
  }

  private ask(
    ref: Ref,
    send: (shard: Shard, key: string, resolve: (reply: Reply | Promise<Reply>) => void) => void,
  ): Promise<Reply> {
    const { names, topology, backlog } = this.link
    const key = names.prefix + ref.id
    const shard = topology.shardOf(key)
    const time = now()
    return new Promise((resolve) => {
      if (backlog.coversKey(ref.id)) resolve(DOWN)
      else if (shard.pulse.readable(time)) send(shard, key, resolve)
      else void shard.pulse.becomesReadable(time).then((yes) => (yes ? send(shard, key, resolve) : resolve(DOWN)))
    })
  }

  /** The reply to a claim that met an entry, another load, or both. */
  private async contested(ref: Ref, envelope: Envelope, exclusive: boolean): Promise<Reply> {
    const reply = await this.decode(ref, envelope)
    const lease = envelope.lease()
    if (lease === undefined) return reply
    // No invalidation has come since that lease was granted, so it fences a load that begins now just as well.
    if (!exclusive) reply.ticket = this.leases.ticket(ref, lease.token, false)
    else reply.busyFor = lease.until - this.link.topology.shardOf(this.link.names.prefix + ref.id).clock.earliest()
    return reply
  }

  private decode(ref: Ref, envelope: Envelope | null): Reply | Promise<Reply> {
    const absent = envelope === null || envelope.empty
    this.count(absent ? 1 : 0)
    const reply: Reply = { entry: undefined, boxed: false, seen: absent ? undefined : envelope.bytes }
    if (absent) return reply
    const { ledger, backlog, topology } = this.link
    const record = StoredRecord.read(envelope.cursor, ref.space)
    if (!this.decoder.accepts(ref, record)) return reply
    if (!ledger.allows(envelope.epoch, envelope.version, record.label)) return reply
    if (backlog.coversLabel(record.label) || backlog.coversKey(ref.id)) return reply
    const time = now()
    const entry = record.entry(ref.key, time, topology.home.clock.latest() - time, envelope.expiredAt)
    return this.decoder.complete(reply, record, entry)
  }

  private count(miss: number): void {
    this.missRate += (miss - this.missRate) / 16
  }
}
