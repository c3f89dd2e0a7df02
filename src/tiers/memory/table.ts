import { Entry } from '../../values/entry.js'
import type { Label } from '../../values/label.js'
import { Queue } from './queue.js'

// A slot's numbers lie side by side, so that a hit fetches one line of the CPU's cache for them.
const STORED_AT = 0
const STALE_AT = 1
const GONE_AT = 2
const CHECKED = 3
const NUMBERS = 4

/** Keeping a tree costs about as much as this many parses, counting the garbage collector's work. */
const PARSES = 3

/** The entries of a memory tier, as columns by slot. An object for each would take twice the room, and be traced. */
export class Table {
  readonly order: Queue<string, Label>
  /** A tree or its text under `values: 'copy'`, else the value itself. */
  readonly values: unknown[] = []
  /** Not zero while the value is text: the last of these hits leaves a tree in its place. */
  readonly parsesLeft: Uint8Array
  /** Estimated bytes, with all overhead. */
  readonly costs: Float64Array
  private readonly numbers: Float64Array
  private readonly offline: Uint8Array

  constructor(readonly capacity: number) {
    this.order = new Queue(capacity)
    this.parsesLeft = new Uint8Array(capacity)
    this.costs = new Float64Array(capacity)
    this.numbers = new Float64Array(capacity * NUMBERS)
    this.offline = new Uint8Array(capacity)
  }

  key(slot: number): string {
    return this.order.keys[slot] as string
  }

  label(slot: number): Label {
    return this.order.items[slot] as Label
  }

  checked(slot: number): number {
    return this.number(slot, CHECKED)
  }

  isFresh(slot: number, time: number): boolean {
    return time < this.number(slot, STALE_AT) && time < this.number(slot, GONE_AT)
  }

  /** A copy of the slot's entry. */
  read(slot: number): Entry {
    const entry = new Entry(
      this.key(slot),
      this.values[slot],
      this.label(slot),
      this.number(slot, STORED_AT),
      this.number(slot, STALE_AT),
      this.number(slot, GONE_AT),
    )
    entry.checked = this.checked(slot)
    entry.offline = this.offline[slot] === 1
    return entry
  }

  /** `text`, unless empty, is kept in place of the value. */
  write(slot: number, entry: Entry, text: string, goneAt: number, offline: boolean): void {
    this.order.keys[slot] = entry.key
    this.order.items[slot] = entry.label
    this.values[slot] = text === '' ? entry.value : text
    this.parsesLeft[slot] = text === '' ? 0 : PARSES
    this.offline[slot] = offline ? 1 : 0
    this.writeLife(slot, entry, goneAt)
  }

  writeLife(slot: number, entry: Entry, goneAt = entry.goneAt): void {
    const { numbers } = this
    const at = slot * NUMBERS
    numbers[at + STORED_AT] = entry.storedAt
    numbers[at + STALE_AT] = entry.staleAt
    numbers[at + GONE_AT] = goneAt
    numbers[at + CHECKED] = entry.checked
  }

  free(slot: number): void {
    this.values[slot] = undefined
    this.order.remove(slot)
  }

  private number(slot: number, field: number): number {
    return this.numbers[slot * NUMBERS + field] as number
  }
}
