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

class CountingQueue extends Queue {
  /** Recent hits, by slot. */
  readonly uses: Uint8Array

  constructor(capacity: number) {
    super(capacity)
    this.uses = new Uint8Array(capacity)
  }
}

/**
 * S3-FIFO. A new entry waits in a small queue, and joins the main one only if it is read again there, or comes back
 * soon after leaving. A scan therefore churns the small queue alone.
 */
export class S3Fifo implements Eviction {
  private readonly probation: CountingQueue
  private readonly main: CountingQueue
  private readonly ghosts: LRUCache<number, true>

  constructor(capacity: number) {
    this.probation = new CountingQueue(capacity)
    this.main = new CountingQueue(capacity)
    this.ghosts = new LRUCache({ max: Math.ceil(capacity * (1 - PROBATION_SHARE)) })
  }

  add(entry: Entry, replaced: Entry | undefined): void {
    const queue = replaced
      ? this.queueOf(replaced)
      : this.ghosts.delete(fingerprint(entry))
        ? this.main
        : this.probation
    queue.add(entry, replaced)
    if (replaced === undefined) queue.uses[entry.slot] = 0
  }

  touch(entry: Entry): void {
    const { uses } = this.queueOf(entry)
    uses[entry.slot] = Math.min((uses[entry.slot] as number) + 1, MAX_USES)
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
      const queue = onProbation ? this.probation : this.main
      const entry = queue.victim()
      if (entry === undefined) return undefined
      const uses = queue.uses[entry.slot] as number
      if (uses === 0) {
        if (onProbation) this.ghosts.set(fingerprint(entry), true)
        return entry
      }
      this.main.add(entry)
      this.main.uses[entry.slot] = onProbation ? 0 : uses - 1
    }
  }

  private queueOf(entry: Entry): CountingQueue {
    return this.main.has(entry) ? this.main : this.probation
  }
}
