import { StoredRecord } from '../../values/record.js'
import { Decoder } from '../decode.js'
import { DOWN, type Question, Reply } from '../store.js'
import type { Read, ReadJob } from './batcher.js'
import { Envelope } from './envelope.js'
import type { Link } from './link.js'
import { NO_ARGUMENTS, Operation, type Settled } from './operation.js'
import { Op, Outcome } from './scripts/entries.js'
import type { Shard } from './shard.js'

/** One question on its way to Redis and back. */
class Asking implements ReadJob {
  readonly key: string
  readonly shard: Shard

  constructor(
    private readonly reader: Reader,
    readonly question: Question,
    readonly redirected: boolean,
  ) {
    this.key = reader.link.names.prefix + question.id
    this.shard = reader.link.topology.shardOf(this.key)
  }

  done(bytes: Read | undefined): void {
    this.reader.wasRead(this, bytes)
  }
}

/** Reads and claims entries, and judges what comes back. */
export class Reader {
  /** A moving average over recent reads. */
  missRate = 1
  private readonly decoder: Decoder

  constructor(readonly link: Link) {
    this.decoder = new Decoder(link.name, link.host)
  }

  ask(question: Question, redirected = false): void {
    if (this.link.backlog.coversKey(question.id)) return question.replied(DOWN)
    const asking = new Asking(this, question, redirected)
    const { pulse } = asking.shard
    if (pulse.readable(question.time)) this.send(asking)
    else void pulse.becomesReadable(question.time).then((yes) => (yes ? this.send(asking) : question.replied(DOWN)))
  }

  wasRead(asking: Asking, bytes: Read | undefined): void {
    const { question, redirected } = asking
    if (bytes === undefined || (bytes === 0 && redirected)) question.replied(DOWN)
    else if (bytes === 0) void this.link.topology.relocate().then(() => this.ask(question, true))
    else this.judge(asking, bytes && new Envelope(bytes), new Reply())
  }

  private send(asking: Asking): void {
    const { claims, seen } = asking.question
    if (!claims) return asking.shard.batcher.reads.add(asking)
    const args = seen === undefined ? NO_ARGUMENTS : [new Envelope(seen).seen()]
    const op = seen === undefined ? Op.claim : Op.claimOver
    new Operation(this.link, op, asking.key, args, (result, token) => this.wasClaimed(asking, result, token)).send()
  }

  private wasClaimed(asking: Asking, result: Settled, token: string): void {
    const { question, key, shard } = asking
    const reply = new Reply()
    if (typeof result !== 'object') {
      if (result !== Outcome.done) return question.replied(DOWN)
      if (question.seen === undefined) this.count(1)
      reply.ticket = this.link.leases.ticket(question.id, key, token, true)
      return question.replied(reply)
    }
    const envelope = new Envelope(result)
    const lease = envelope.lease()
    if (lease && question.exclusive) reply.busyFor = lease.until - shard.clock.earliest()
    // No invalidation has come since that lease was granted, so it fences a load that begins now just as well.
    else if (lease) reply.ticket = this.link.leases.ticket(question.id, key, lease.token, false)
    this.judge(asking, envelope, reply)
  }

  private judge({ question, shard }: Asking, envelope: Envelope | null, reply: Reply): void {
    const absent = envelope === null || envelope.empty
    this.count(absent ? 1 : 0)
    if (absent) return question.replied(reply)
    reply.seen = envelope.bytes
    const { ledger, backlog } = this.link
    const record = StoredRecord.read(envelope.cursor, question.space)
    const valid =
      this.decoder.accepts(question, record) &&
      ledger.allows(envelope.epoch, envelope.version, record.label) &&
      !backlog.coversLabel(record.label) &&
      !backlog.coversKey(question.id)
    if (!valid) return question.replied(reply)
    const { time, shift } = shard.batcher.arrival
    reply.time = time
    const completed = this.decoder.complete(reply, record, record.entry(question.key, time, shift, envelope.expiredAt))
    if (completed instanceof Promise) void completed.then(() => question.replied(reply))
    else question.replied(reply)
  }

  private count(miss: number): void {
    this.missRate += (miss - this.missRate) / 16
  }
}
