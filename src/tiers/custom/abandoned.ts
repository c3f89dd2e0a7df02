import { checksum } from '../../values/checksum.js'

const MAX_ABANDONED = 10_000

/** Writes that timed out and may yet land over newer ones. Their bytes are not believed if they turn up. */
export class AbandonedWrites {
  private readonly sums = new Map<string, Set<number>>()
  private count = 0

  /** `undo` deletes the key; `overflow` invalidates everything, when there are too many to remember. */
  constructor(
    private readonly undo: (key: string) => void,
    private readonly overflow: () => void,
  ) {}

  add(key: string, bytes: Buffer, ended: Promise<void>): void {
    if (++this.count > MAX_ABANDONED) {
      this.sums.clear()
      this.count = 1
      this.overflow()
    }
    const sum = checksum(key, bytes, 0, bytes.length)
    const sums = (this.sums.get(key) ?? new Set()).add(sum)
    this.sums.set(key, sums)
    void ended.then(() => {
      this.undo(key)
      if (this.sums.get(key) !== sums || !sums.delete(sum)) return
      this.count--
      if (sums.size === 0) this.sums.delete(key)
    })
  }

  includes(key: string, bytes: Buffer): boolean {
    return this.sums.get(key)?.has(checksum(key, bytes, 0, bytes.length)) ?? false
  }
}
