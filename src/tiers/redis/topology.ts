import slotOf from 'cluster-key-slot'
import { now } from '../../runtime/clock.js'
import { ignore } from '../../runtime/errors.js'
import type { Connection } from './connection.js'
import { type Address, rotate } from './dialer.js'
import type { Link } from './link.js'
import { HOME } from './names.js'
import { Shard } from './shard.js'

const SLOTS = 16_384
/** Enough candidates to reach a master that has a single slot. */
const MAX_ANCHOR = 200_000

type SlotRange = [first: number, last: number, master: [host: Buffer | null, port: number]]

/**
 * Which shard has which key. In a Cluster each master is known by its anchor: the lowest number whose hash tag falls in
 * one of its slots. Every process works out the same anchors, and a promoted replica inherits its master's.
 */
export class Topology {
  readonly clustered: boolean
  readonly home: Shard
  shards: Shard[]
  private bySlot: (Shard | undefined)[] = []
  private layout = ''
  private refreshedAt = -Infinity
  private refreshing: Promise<void> | undefined
  private turn = 0

  constructor(private readonly link: Link) {
    this.clustered = link.dialer.seeds !== undefined
    this.home = new Shard(link, HOME)
    this.shards = [this.home]
  }

  /** A key whose slot has no known master goes to the home shard, which says that it has moved. */
  shardOf(key: string): Shard {
    return this.clustered ? (this.bySlot[slotOf(key)] ?? this.home) : this.home
  }

  byAnchor(anchor: number): Shard | undefined {
    return this.shards.find((shard) => shard.anchor === anchor)
  }

  /** Where to subscribe. Away from home if possible: messages lost with a node are made up for from the ledger. */
  listeningPost(): Address | undefined {
    const working = this.shards.filter((shard) => !shard.pulse.broken || shard.pulse.joining)
    const away = working.filter((shard) => shard !== this.home)
    const choices = [away, working, this.shards].find((list) => list.length > 0) as Shard[]
    return choices[Math.floor(Math.random() * choices.length)]?.address
  }

  /** Asks the Cluster for its layout, unless that was done within `maxAge`. */
  async refresh(maxAge: number): Promise<void> {
    if (!this.clustered || now() - this.refreshedAt < maxAge) return
    this.refreshing ??= this.discover().finally(() => {
      this.refreshing = undefined
    })
    return this.refreshing
  }

  /** A key has turned out to be elsewhere. If the layout cannot be had, its second try fails by itself. */
  relocate(): Promise<void> {
    return this.refresh(0).catch(ignore)
  }

  private async discover(): Promise<void> {
    const connected = this.shards.filter((shard) => shard.connection !== undefined && !shard.pulse.broken)
    const known = [...this.shards.flatMap((shard) => shard.address ?? []), ...(this.link.dialer.seeds ?? [])]
    const sources = [...rotate(connected, this.turn), ...rotate(known, this.turn++)]
    let failure: unknown
    for (const source of sources) {
      let own: Connection | undefined
      try {
        const startedAt = now()
        const address = source instanceof Shard ? (source.address as Address) : source
        own = source instanceof Shard ? undefined : await this.link.connect(address)
        const connection = own ?? (await (source as Shard).connect())
        this.apply(await connection.call<SlotRange[]>('cluster', ['slots']), address)
        this.refreshedAt = startedAt
        return
      } catch (error) {
        failure = error
      } finally {
        own?.end()
      }
    }
    throw failure
  }

  private apply(ranges: SlotRange[], source: Address): void {
    if (this.link.closed) return
    const masters = new Map<string, Address>()
    const named = ranges.map(([first, last, [host, port]]) => {
      // A node that does not know its own address leaves it out.
      const address = this.link.dialer.translate({ host: host?.toString() || source.host, port })
      const name = `${address.host} ${address.port}`
      masters.set(name, address)
      return { first, last, name }
    })
    const layout = JSON.stringify(named.sort((a, b) => a.first - b.first))
    if (layout === this.layout) return
    const owners = Array.from<string | undefined>({ length: SLOTS })
    for (const { first, last, name } of named) owners.fill(name, first, last + 1)
    const anchors = this.findAnchors(owners, masters.size)
    if (![...anchors.values()].includes(HOME)) throw new Error('the Cluster does not serve all of its slots')

    const shards = new Map<string | undefined, Shard>()
    for (const [name, anchor] of anchors) {
      const shard = this.byAnchor(anchor) ?? new Shard(this.link, anchor)
      shards.set(name, shard)
    }
    const old = this.shards
    this.shards = [...shards.values()]
    this.bySlot = owners.map((name) => shards.get(name))
    this.layout = layout
    for (const [name, shard] of shards) shard.moveTo(masters.get(name as string) as Address)
    for (const shard of old) if (!this.shards.includes(shard)) this.dismiss(shard)
    for (const shard of this.shards) if (!old.includes(shard)) void shard.pulse.check()
    this.link.review()
  }

  private findAnchors(owners: (string | undefined)[], masters: number): Map<string, number> {
    const anchors = new Map<string, number>()
    const { names } = this.link
    if (/^[^{]*\{\}/.test(names.prefix)) throw new Error('remove "{}" from keyPrefix: it turns hash tags off')
    const slotAt = (anchor: number): number => slotOf(names.anchored(anchor, ''))
    // A client's keyPrefix with a hash tag of its own puts every key in one slot.
    const wanted = slotAt(0) === slotAt(1) ? 1 : masters
    for (let anchor = 0; anchors.size < wanted && anchor < MAX_ANCHOR; anchor++) {
      const owner = owners[slotAt(anchor)]
      if (owner !== undefined && !anchors.has(owner)) anchors.set(owner, anchor)
    }
    return anchors
  }

  private dismiss(shard: Shard): void {
    // Nobody can ask its witness any more, and a shard that was failing may have lost writes.
    if (shard.pulse.broken) shard.journal.lostAfter(0)
    shard.retire()
    // Its feed's last messages will never be confirmed.
    this.link.gap()
  }
}
