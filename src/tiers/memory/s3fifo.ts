import { hashPair } from '../../values/hash.js'
import type { Eviction } from './eviction.js'
import { Queue } from './queue.js'
import type { Table } from './table.js'

const PROBATION_SHARE = 0.1
const MAX_USES = 3
const IN_MAIN = -1

/**
 * S3-FIFO. A new entry waits in a small queue, and joins the main one only if it is read again there, or comes back
 * soon after leaving. A scan therefore churns the small queue alone. The main queue is the table's own order, less
 * the entries that are on probation.
 */
export class S3Fifo implements Eviction {
  /** Its items are slots of the table. */
  private readonly probation: Queue<never, number>
  /** By slot: its place on probation. */
  private readonly places: Int32Array
  /** By slot: recent hits. */
  private readonly uses: Uint8Array
  /** Hashes of keys that left lately. Each stays until another lands on its place. */
  private readonly ghosts: Int32Array

  constructor(private readonly table: Table) {
    this.probation = new Queue(table.capacity)
    this.places = new Int32Array(table.capacity)
    this.uses = new Uint8Array(table.capacity)
    this.ghosts = new Int32Array(Math.ceil(table.capacity * (1 - PROBATION_SHARE)))
  }

  admit(slot: number): void {
    const { ghosts, probation } = this
    const hash = this.hash(slot)
    const returning = ghosts[hash % ghosts.length] === hash
    const place = returning ? IN_MAIN : probation.add()
    if (returning) ghosts[hash % ghosts.length] = 0
    else probation.items[place] = slot
    this.places[slot] = place
    this.uses[slot] = 0
  }

  touch(slot: number): void {
    this.uses[slot] = Math.min((this.uses[slot] as number) + 1, MAX_USES)
  }

  forget(slot: number): void {
    // A hot key that expired or was invalidated keeps its standing when it is loaded again.
    if (this.places[slot] === IN_MAIN) this.haunt(slot)
    else this.endProbation(slot)
  }

  victim(): number {
    const { probation, uses } = this
    const { order } = this.table
    for (;;) {
      const onProbation = probation.size >= order.size * PROBATION_SHARE
      const slot = onProbation ? (probation.items[probation.oldest] as number) : order.oldest
      if (onProbation) this.endProbation(slot)
      if (this.places[slot] === IN_MAIN) {
        if (uses[slot] === 0) {
          if (onProbation) this.haunt(slot)
          return slot
        }
        uses[slot] = onProbation ? 0 : (uses[slot] as number) - 1
      }
      order.touch(slot)
    }
  }

  private endProbation(slot: number): void {
    this.probation.remove(this.places[slot] as number)
    this.places[slot] = IN_MAIN
  }

  private haunt(slot: number): void {
    const hash = this.hash(slot)
    this.ghosts[hash % this.ghosts.length] = hash
  }

  /** A collision only lets one newcomer skip probation. */
  private hash(slot: number): number {
    return hashPair(this.table.key(slot))[0] ^ hashPair(this.table.label(slot).space.path)[1]
  }
}
