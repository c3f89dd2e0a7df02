const OUTSIDE = -1

/** Some of a table's slots, in order of arrival. It is linked by slot, at a third of the room that a `Queue` takes. */
export class Probation {
  size = 0
  private readonly next: Int32Array
  private readonly previous: Int32Array

  /** The links form a ring through slot `capacity`, which no entry has. */
  constructor(private readonly capacity: number) {
    this.next = new Int32Array(capacity + 1).fill(OUTSIDE)
    this.previous = new Int32Array(capacity + 1)
    this.link(capacity, capacity)
  }

  get oldest(): number {
    return this.next[this.capacity] as number
  }

  has(slot: number): boolean {
    return this.next[slot] !== OUTSIDE
  }

  add(slot: number): void {
    this.link(this.previous[this.capacity] as number, slot)
    this.link(slot, this.capacity)
    this.size++
  }

  remove(slot: number): void {
    this.link(this.previous[slot] as number, this.next[slot] as number)
    this.next[slot] = OUTSIDE
    this.size--
  }

  private link(first: number, second: number): void {
    this.next[first] = second
    this.previous[second] = first
  }
}
