import type { Label } from './label.js'

/** A cached value and its life. Times are on the process's own clock. */
export class Entry {
  /** The revision of the process's marks that this entry is known to have survived. */
  checked = 0
  /** It was made while cut off. It ends by `maxLag` on its own, so it needs no link and outlives a gap. */
  offline = false

  constructor(
    readonly key: string,
    /** A tree under `values: 'copy'`, else the value itself. */
    public value: unknown,
    readonly label: Label,
    readonly storedAt: number,
    public staleAt: number,
    /** When the tier that holds it must let go. */
    public goneAt: number,
  ) {}

  /** When a read should start a refresh, given a `refreshAhead` share. */
  dueAt(share: number): number {
    return share === 0 ? this.staleAt : this.storedAt + Math.floor((this.staleAt - this.storedAt) * share)
  }

  /** When a tier that caps life at `maxTtl` must let go of it, if given it at `time`. */
  goneAtIn(time: number, maxTtl: number): number {
    return Math.min(this.staleAt + this.label.grace, time + maxTtl)
  }

  /** Ends its freshness at `time`; the stale windows count from there. */
  expire(time: number): void {
    this.staleAt = Math.min(this.staleAt, time)
    this.goneAt = Math.min(this.goneAt, this.staleAt + this.label.grace)
  }
}
