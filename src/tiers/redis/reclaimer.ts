import { ignore } from '../../runtime/errors.js'
import { later, real } from '../../runtime/timers.js'
import { pathOfId } from '../../values/keys.js'
import { Space } from '../../values/label.js'
import { StoredRecord } from '../../values/record.js'
import { Envelope, SEEN_LENGTH } from './envelope.js'
import type { Link } from './link.js'
import { Op, SCAN } from './scripts/entries.js'
import { RECLAIM_TERM, RECLAIMING } from './scripts/ledger.js'
import type { Shard } from './shard.js'

/** Each step is followed by a pause this many times as long. */
const STEP_REST = 3
/** So is a whole pass that found little, so that frequent small invalidations do not keep Redis scanning. */
const PASS_REST = 10

/**
 * Frees the space of entries that a mark has invalidated, by scanning in the background. One process at a time does it,
 * when its heartbeat is given the turn. Nothing but space depends on it.
 */
export class Reclaimer {
  private running = false
  /** This pass met a dead entry under a running load. If that fails, the entry stays, so another pass is due. */
  private unfinished = false

  constructor(private readonly link: Link) {}

  get willing(): boolean {
    return !this.running && this.link.host.holdsProcess
  }

  async run(): Promise<void> {
    this.running = true
    this.unfinished = false
    // A pass that fails is taken up again, here or elsewhere, when its turn runs out.
    await this.pass().catch(ignore)
    this.running = false
  }

  private async pass(): Promise<void> {
    const { ledger, topology, names } = this.link
    const { epoch, head } = ledger
    const startedAt = real.now()
    let renewedAt = startedAt
    let seen = 0
    let freed = 0
    for (const shard of topology.shards) {
      for (let cursor = '0', first = true; first || cursor !== '0'; first = false) {
        const stepAt = real.now()
        const [next, ...found] = await (await shard.connect()).query<Buffer[]>(SCAN, [], [cursor, names.pattern])
        cursor = String(next)
        seen += found.length / 2
        freed += await this.discardDead(shard, found)
        if (stepAt - renewedAt > RECLAIM_TERM / 3) {
          renewedAt = stepAt
          await topology.home.run(RECLAIMING, () => ({ args: [`${RECLAIM_TERM}`, '-1'] }))
        }
        await new Promise<void>((resume) => later(Math.min(1000, (real.now() - stepAt) * STEP_REST), resume))
      }
    }
    const rest = freed * 10 > seen ? 0 : Math.round((real.now() - startedAt) * PASS_REST)
    await topology.home.run(RECLAIMING, () => ({ args: [`${rest}`, `${this.unfinished ? -1 : epoch}`, `${head}`] }))
  }

  private async discardDead(shard: Shard, found: Buffer[]): Promise<number> {
    const { ledger, names } = this.link
    const discards: Promise<unknown>[] = []
    let space: Space | undefined
    for (let at = 0; at < found.length; at += 2) {
      const key = String(found[at])
      const id = key.slice(names.prefix.length)
      if (!id.includes(':') || id.includes('\n')) continue
      if (space?.path !== pathOfId(id)) space = new Space(pathOfId(id))
      const envelope = new Envelope(found[at + 1] as Buffer)
      const record = StoredRecord.read(envelope.cursor, space)
      if (!record || envelope.epoch > ledger.epoch || ledger.allows(envelope.epoch, envelope.version, record.label))
        continue
      if ((envelope.lease()?.until ?? 0) > shard.clock.earliest()) {
        this.unfinished = true
        continue
      }
      const args = [envelope.bytes.subarray(0, SEEN_LENGTH)]
      discards.push(new Promise((done) => shard.batcher.changes.add({ op: Op.discard, key, args, done })))
    }
    if ((await Promise.all(discards)).includes(undefined)) throw new Error('the shard failed')
    return discards.length
  }
}
