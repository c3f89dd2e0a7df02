import type { Label } from '../values/label.js'

export const MAX_HELD = 50_000
const REPLAY_SLICE = 1000

/**
 * What a held invalidation is about: an entry's id, a mark, an id for the filter, a switch, a shard to notify, or a
 * lease to release (its token, then its key).
 */
export type HeldKind = 'key' | 'mark' | 'filter' | 'switch' | 'notice' | 'lease'

export interface Replayer {
  /** `false` if it failed again. */
  apply(kind: HeldKind, subject: string): Promise<boolean> | false
  /** Invalidates everything. */
  reset(): Promise<boolean>
  /** Something has been held from outside, and wants a replay. */
  wake(): void
}

/** Invalidations that a tier has missed. What they cover is not read from that tier until they are replayed. */
export class Backlog {
  private readonly held: Record<HeldKind, Map<string, number>> = {
    lease: new Map(),
    mark: new Map(),
    switch: new Map(),
    filter: new Map(),
    key: new Map(),
    notice: new Map(),
  }
  /** Tells a subject that was held again during its replay from one that was not. */
  private serial = 0
  private overflowedAt = 0
  private replaying: Promise<void> | undefined
  private faster: Backlog | undefined
  private slower: Backlog | undefined

  constructor(private readonly replayer: Replayer) {}

  /**
   * Other processes copy what a tier wrongly holds into the faster ones. So what is held for it covers those too, and
   * is passed on to them once it has been replayed.
   */
  standBehind(faster: Backlog): void {
    this.faster = faster
    faster.slower = this
  }

  /** Leases are left out: they invalidate nothing, and end by themselves. */
  get size(): number {
    const { key, mark, filter, switch: switches, notice } = this.held
    return key.size + mark.size + filter.size + switches.size + notice.size + (this.overflowedAt > 0 ? 1 : 0)
  }

  hold(kind: HeldKind, subject: string): void {
    if (kind === 'lease' && this.held.lease.size >= MAX_HELD) return
    this.held[kind].delete(subject)
    this.held[kind].set(subject, ++this.serial)
    if (this.size > MAX_HELD) this.overflow()
  }

  /** Gives up on the details: everything will be invalidated. */
  overflow(): void {
    this.overflowedAt = ++this.serial
    for (const kind of ['key', 'mark', 'filter'] as const) this.held[kind].clear()
  }

  /** A later write has made it needless. */
  drop(kind: HeldKind, subject: string): void {
    if (this.held[kind].size > 0) this.held[kind].delete(subject)
  }

  coversKey(id: string): boolean {
    if (this.slower?.coversKey(id)) return true
    return this.overflowedAt > 0 || (this.held.key.size > 0 && this.held.key.has(id))
  }

  coversLabel(label: Label): boolean {
    if (this.slower?.coversLabel(label)) return true
    return this.held.mark.size > 0 && label.marks.some((mark) => this.held.mark.has(mark))
  }

  get coversFilters(): boolean {
    return this.overflowedAt > 0 || this.held.filter.size > 0
  }

  replay(): Promise<void> {
    this.replaying ??= this.replayAll().finally(() => {
      this.replaying = undefined
    })
    return this.replaying
  }

  private async replayAll(): Promise<void> {
    const { overflowedAt } = this
    if (overflowedAt > 0 && (await this.replayer.reset())) {
      this.faster?.overflow()
      if (this.overflowedAt === overflowedAt) this.overflowedAt = 0
    }
    for (const [kind, subjects] of Object.entries(this.held)) {
      const all = [...subjects]
      for (let start = 0; start < all.length; start += REPLAY_SLICE) {
        const slice = all.slice(start, start + REPLAY_SLICE).map(async ([subject, serial]) => {
          const done = subjects.has(subject) && (await this.replayer.apply(kind as HeldKind, subject))
          if (done && (kind === 'key' || kind === 'mark')) this.faster?.hold(kind, subject)
          if (done && subjects.get(subject) === serial) subjects.delete(subject)
        })
        await Promise.all(slice)
      }
    }
    if (this.faster?.size) this.faster.replayer.wake()
  }
}
