import { hashPair } from '../../values/hash.js'
import type { Eviction } from './eviction.js'
import { Probation } from './probation.js'
import type { Table } from './table.js'

const PROBATION_SHARE = 0.1
const MAX_USES = 3

/**
 * S3-FIFO. A new entry waits in a small queue, and joins the main one only if it is read again there, or comes back
 * soon after leaving. A scan therefore churns the small queue alone. The main queue is the table's own order, less
 * the entries that are on probation.
 */
export class S3Fifo implements Eviction {
  private readonly probation: Probation
  /** By slot: recent hits. */
  private readonly uses: Uint8Array
  /** Hashes of keys that left lately. Each stays until another lands on its place. */
  private readonly ghosts: Int32Array

  constructor(private readonly table: Table) {
    this.probation = new Probation(table.capacity)
    this.uses = new Uint8Array(table.capacity)
    this.ghosts = new Int32Array(Math.ceil(table.capacity * (1 - PROBATION_SHARE)))
  }

  admit(slot: number): void {
    const { ghosts, probation } = this
    const hash = this.hash(slot)
    if (ghosts[hash % ghosts.length] === hash) ghosts[hash % ghosts.length] = 0
    else probation.add(slot)
    this.uses[slot] = 0
  }

  touch(slot: number): void {
    this.uses[slot] = Math.min((this.uses[slot] as number) + 1, MAX_USES)
  }

  forget(slot: number): void {
    if (this.probation.has(slot)) this.probation.remove(slot)
    // A hot key that expired or was invalidated keeps its standing when it is loaded again.
    else this.haunt(slot)
  }

  victim(): number {
    const { probation, uses } = this
    const { order } = this.table
    for (;;) {
      const onProbation = probation.size >= order.size * PROBATION_SHARE
      const slot = onProbation ? probation.oldest : order.oldest
      if (onProbation) probation.remove(slot)
      if (!probation.has(slot)) {
        if (uses[slot] === 0) {
          if (onProbation) this.haunt(slot)
          return slot
        }
        uses[slot] = onProbation ? 0 : (uses[slot] as number) - 1
      }
      order.touch(slot)
    }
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
