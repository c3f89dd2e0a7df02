import { LRUCache } from 'lru-cache'
import type { Entry } from '../../values/entry.js'
import { hashPair } from '../../values/hash.js'
import { type Eviction, Queue } from './queue.js'

const PROBATION_SHARE = 0.1
const MAX_USES = 3

/** A collision only lets one newcomer skip probation. */
function fingerprint(entry: Entry): number {
  return hashPair(entry.key)[0] ^ hashPair(entry.label.space.path)[1]
}

/**
 * S3-FIFO. A new entry waits in a small queue, and joins the main one only if it is read again there, or comes back
 * soon after leaving. A scan therefore churns the small queue alone.
 */
export class S3Fifo implements Eviction {
  private readonly probation: Queue
  private readonly main: Queue
  private readonly ghosts: LRUCache<number, true>

  constructor(capacity: number) {
    this.probation = new Queue(capacity)
    this.main = new Queue(capacity)
    this.ghosts = new LRUCache({ max: Math.ceil(capacity * (1 - PROBATION_SHARE)) })
  }

  add(entry: Entry, replaced: Entry | undefined): void {
    const proven = replaced === undefined ? this.ghosts.delete(fingerprint(entry)) : this.main.has(replaced)
    if (replaced !== undefined) {
      entry.uses = replaced.uses
      this.queueOf(replaced).remove(replaced)
    }
    ;(proven ? this.main : this.probation).add(entry)
  }

  touch(entry: Entry): void {
    if (entry.uses < MAX_USES) entry.uses++
  }

  remove(entry: Entry): void {
    const queue = this.queueOf(entry)
    queue.remove(entry)
    // A hot key that expired or was invalidated keeps its standing when it is loaded again.
    if (queue === this.main) this.ghosts.set(fingerprint(entry), true)
  }

  victim(): Entry | undefined {
    for (;;) {
      const onProbation = this.probation.size >= (this.probation.size + this.main.size) * PROBATION_SHARE
      const entry = (onProbation ? this.probation : this.main).victim()
      if (entry === undefined) return undefined
      if (entry.uses === 0) {
        if (onProbation) this.ghosts.set(fingerprint(entry), true)
        return entry
      }
      entry.uses = onProbation ? 0 : entry.uses - 1
      this.main.add(entry)
    }
  }

  private queueOf(entry: Entry): Queue {
    return this.main.has(entry) ? this.main : this.probation
  }
}
