import type { Table } from './table.js'

/** Decides which entry leaves a full memory tier. */
export interface Eviction {
  /** The slot holds a new key, and is the newest in the table's order. */
  admit(slot: number): void
  touch(slot: number): void
  /** The entry is leaving for a reason other than eviction. */
  forget(slot: number): void
  /** Chooses the entry to evict, and forgets it. The table must not be empty. */
  victim(): number
}

/** Least recently used, which is the table's own order. */
export class Lru implements Eviction {
  private readonly order: Table['order']

  constructor(table: Table) {
    this.order = table.order
  }

  admit(): void {}

  touch(slot: number): void {
    this.order.touch(slot)
  }

  forget(): void {}

  victim(): number {
    return this.order.oldest
  }
}
