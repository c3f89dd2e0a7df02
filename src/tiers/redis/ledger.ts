import { ignore } from '../../runtime/errors.js'
import type { Label } from '../../values/label.js'
import { Marks } from '../marks.js'
import type { Link } from './link.js'
import { SYNC, SYNC_PAGE } from './scripts/ledger.js'

export const SWITCH = 'switch'
export const HAS_FILTER = 'filter'
const SETTING = /^(switch|filter)(\/.*)$/s

function* pairs(reply: Buffer[]): Generator<[string, number]> {
  for (let at = 0; at < reply.length; at += 2) yield [String(reply[at]), Number(String(reply[at + 1]))]
}

/**
 * This process's mirror of the ledger: the one key in Redis that says when each namespace was cleared and each tag
 * deleted. Entries are stamped with the ledger's epoch and version, so checking one needs no round trip. If the ledger
 * is lost, a new epoch begins, and every older stamp is invalid.
 */
export class Ledger {
  epoch = 0
  /** Every mark up to this version is known. */
  head = 0
  /** What an entry carries if its load begins now. */
  stamp = ''
  private marks = new Marks()
  private readonly settings = new Map<string, number>()
  /** Redis may know more than the mirror. */
  private suspected = true
  /** The highest version that Redis is known to have reached. */
  private noticed = 0
  private syncing: Promise<void> | undefined

  constructor(private readonly link: Link) {}

  get loaded(): boolean {
    return this.epoch > 0
  }

  get behind(): boolean {
    return this.suspected || this.head < this.noticed || this.syncing !== undefined
  }

  allows(epoch: number, version: number, label: Label): boolean {
    return epoch === this.epoch && version >= this.marks.latest(label)
  }

  hasFilter(path: string): boolean {
    return this.settings.size > 0 && this.settings.has(HAS_FILTER + path)
  }

  /** Takes in the position that a script's reply gave. */
  notice(epoch: number, head: number): void {
    if (epoch === this.epoch) this.noticed = Math.max(this.noticed, head)
    else this.suspected = true
  }

  suspect(): void {
    this.suspected = true
    this.current().catch(ignore)
  }

  /** Takes in the body of a "marks" message: "<epoch> <previous version> <first version>", then a mark a line. */
  hearMarks(body: string, own: boolean): void {
    const [position = '', ...marks] = body.split('\n')
    const [epoch, previous, first = Number.NaN] = position.split(' ').map(Number)
    if (epoch === this.epoch && first <= this.head) return
    if (!own) this.link.host.marked(marks)
    // Only the next step from here is believed. Anything else is fetched from Redis.
    if (epoch !== this.epoch || previous !== this.head || !Number.isSafeInteger(first)) return this.suspect()
    marks.forEach((mark, index) => this.marks.record(mark, first + index))
    this.moveTo(first + marks.length - 1)
  }

  /** Resolves once the mirror has all that Redis was known to have. */
  async current(): Promise<void> {
    // A sync that is already under way may have read Redis too early.
    await this.syncing
    if (this.syncing === undefined && this.behind) {
      this.syncing = this.sync().finally(() => {
        this.syncing = undefined
      })
    }
    await this.syncing
  }

  private async sync(): Promise<void> {
    this.suspected = false
    this.noticed = 0
    try {
      await this.fetch()
    } catch (error) {
      this.suspected = true
      throw error
    }
  }

  private async fetch(): Promise<void> {
    const { home } = this.link.topology
    let { epoch, head: since, marks } = this
    if (home.address === undefined && this.link.topology.clustered) throw new Error('the Cluster has not been reached')
    await home.connect()
    for (;;) {
      const args = [`${epoch}`, `${since}`, ...[...this.settings].flatMap(([name, number]) => [name, `${number}`])]
      const [numbers, page] = await home.run<[Buffer[], Buffer[]]>(SYNC, () => ({ args }))
      const named = new Map([...pairs(numbers)].map(([name, score]) => [name, -score - 1]))
      if (named.get('epoch') !== epoch) {
        epoch = named.get('epoch') as number
        marks = new Marks()
      }
      const news: string[] = []
      for (const [mark, version] of pairs(page)) {
        if (marks.record(mark, version)) news.push(mark)
        since = version
      }
      marks.raiseFloors(named.get('tagFloor') ?? 0, named.get('spaceFloor') ?? 0)
      if (marks === this.marks && news.length > 0) this.link.host.marked(news)
      if (page.length < 2 * SYNC_PAGE) return this.adopt(epoch, marks, named)
    }
  }

  private adopt(epoch: number, marks: Marks, named: Map<string, number>): void {
    const { host, topology, starting } = this.link
    const { loaded } = this
    const head = named.get('head') as number
    // Marks that were trimmed before this process heard of them may cover anything in memory.
    const floor = Math.max(named.get('tagFloor') ?? 0, named.get('spaceFloor') ?? 0)
    const missed = epoch === this.epoch ? floor > this.head : loaded || !starting
    if (epoch !== this.epoch) {
      this.epoch = epoch
      this.marks = marks
      this.head = 0
      this.noticed = 0
      for (const shard of topology.shards) shard.journal.superseded()
    }
    this.moveTo(Math.max(this.head, head))
    if (missed) host.gap()
    for (const [name, number] of named) {
      const setting = SETTING.exec(name)
      if (setting === null || this.settings.get(name) === number) continue
      this.settings.set(name, number)
      const path = setting[2] as string
      if (setting[1] === SWITCH) host.switched(path, number % 2 === 1, loaded)
      else if (!host.hasFilter(path)) for (const shard of topology.shards) shard.journal.admitLate(path)
    }
  }

  private moveTo(head: number): void {
    this.head = head
    this.stamp = `${this.epoch} ${head} `
  }
}
