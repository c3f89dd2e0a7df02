import { LRUCache } from 'lru-cache'

const FIRST_PAUSE = 100
const LONGEST_PAUSE = 30_000

/** Keys whose refresh has failed lately. While one pauses, its old value serves without troubling the origin. */
export class Backoff {
  private readonly failing = new LRUCache<string, { pause: number; until: number }>({
    maxSize: 10_000,
    sizeCalculation: () => 1,
  })

  failed(key: string, time: number): void {
    const last = this.failing.get(key)
    const pause = last && time < last.until + LONGEST_PAUSE ? Math.min(2 * last.pause, LONGEST_PAUSE) : FIRST_PAUSE
    this.failing.set(key, { pause, until: time + pause })
  }

  forget(key: string): void {
    if (this.failing.size > 0) this.failing.delete(key)
  }

  pauses(key: string, time: number): boolean {
    return this.failing.size > 0 && time < (this.failing.peek(key)?.until ?? 0)
  }
}
