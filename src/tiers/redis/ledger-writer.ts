import { ignore } from '../../runtime/errors.js'
import type { Link } from './link.js'
import { AMEND, ANNOUNCE, MARK } from './scripts/ledger.js'
import type { Shard } from './shard.js'

const MARKS_AT_ONCE = 500

/** Changes the ledger. Each method gives `false` if the home shard was not reached. */
export class LedgerWriter {
  constructor(private readonly link: Link) {}

  /** `everywhere` is false if some other shard still has to be told. */
  async mark(marks: readonly string[]): Promise<{ everywhere: boolean } | false> {
    const { ledger, topology } = this.link
    let everywhere = true
    try {
      for (let start = 0; start < marks.length; start += MARKS_AT_ONCE) {
        if (topology.home.pulse.broken) return false
        const subjects = marks.slice(start, start + MARKS_AT_ONCE)
        const body = String(
          await topology.home.run(MARK, () => ({ args: subjects, invalidation: { kind: 'mark', subjects } })),
        )
        ledger.hearMarks(body, true)
        const [told] = await Promise.all([this.tellOthers('marks', body), ledger.current()])
        everywhere &&= told
      }
      return { everywhere }
    } catch {
      return false
    }
  }

  /** Changes a setting. */
  async amend(name: string, on: boolean): Promise<{ everywhere: boolean } | false> {
    const { ledger, topology } = this.link
    if (topology.home.pulse.broken) return false
    try {
      await topology.home.run(AMEND, () => ({ args: [name, on ? '1' : '0'] }))
      const [everywhere] = await Promise.all([this.tellOthers('ledger', ''), ledger.current()])
      return { everywhere }
    } catch {
      return false
    }
  }

  /** Starts a new epoch, which invalidates every entry and filter. */
  reset(): Promise<{ everywhere: boolean } | false> {
    return this.amend('', true)
  }

  /** Tells the listeners of one shard's feed to fetch the ledger. */
  async notify(shard: Shard, kind = 'ledger', body = ''): Promise<boolean> {
    if (shard.pulse.broken) return false
    return (await shard.run(ANNOUNCE, () => ({ args: [kind, body] })).catch(ignore)) !== undefined
  }

  /** With every feed carrying every change, a shard's keys stay safe to serve while the home shard is down. */
  private async tellOthers(kind: string, body: string): Promise<boolean> {
    const { topology, backlog } = this.link
    const tell = async (shard: Shard): Promise<boolean> => {
      if (shard === topology.home || (await this.notify(shard, kind, body))) return true
      backlog.hold('notice', `${shard.anchor}`)
      return false
    }
    return (await Promise.all(topology.shards.map(tell))).every(Boolean)
  }
}
