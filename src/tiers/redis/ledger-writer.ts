import { ignore } from '../../runtime/errors.js'
import { type Job, Lane } from '../lane.js'
import type { Link } from './link.js'
import { AMEND, ANNOUNCE, MARK } from './scripts/ledger.js'
import type { Shard } from './shard.js'

/** The window is wide because reads wait for this process's marks, and Redis takes little time over one. */
const LIMITS = { chunk: 500, window: 16_000 }

/** `false` if the home shard was not reached. `everywhere` is false if some other shard still has to be told. */
type Reach = { everywhere: boolean } | false

interface Marking extends Job<Reach> {
  readonly mark: string
}

/** Changes the ledger. */
export class LedgerWriter {
  private readonly lane = new Lane<Marking, Reach>(async (jobs) => {
    const reach = await this.record([...new Set(jobs.map((job) => job.mark))])
    return jobs.map(() => reach)
  }, LIMITS)

  constructor(private readonly link: Link) {}

  /** The marks of one tick share commands, whichever calls they come from. There must be at least one. */
  mark(marks: readonly string[]): Promise<Reach> {
    return new Promise((resolve) => {
      let left = marks.length
      let reached = true
      let everywhere = true
      const done = (reach: Reach | undefined): void => {
        if (reach) everywhere &&= reach.everywhere
        else reached = false
        if (--left === 0) resolve(reached && { everywhere })
      }
      for (const mark of marks) this.lane.add({ mark, bytes: mark.length, done })
    })
  }

  /** Changes a setting. */
  async amend(name: string, on: boolean): Promise<Reach> {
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
  reset(): Promise<Reach> {
    return this.amend('', true)
  }

  /** Tells the listeners of one shard's feed to fetch the ledger. */
  async notify(shard: Shard, kind = 'ledger', body = ''): Promise<boolean> {
    if (shard.pulse.broken) return false
    return (await shard.run(ANNOUNCE, () => ({ args: [kind, body] })).catch(ignore)) !== undefined
  }

  private async record(subjects: string[]): Promise<Reach> {
    const { ledger, topology } = this.link
    if (topology.home.pulse.broken) return false
    try {
      const body = String(
        await topology.home.run(MARK, () => ({ args: subjects, invalidation: { kind: 'mark', subjects } })),
      )
      ledger.hearMarks(body, true)
      const [everywhere] = await Promise.all([this.tellOthers('marks', body), ledger.current()])
      return { everywhere }
    } catch {
      return false
    }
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
