const DELETES_PER_RENEWAL = 512

/**
 * A Map for entries that come and go all the time. Once a Map is old, V8 puts each of its rehashed tables in the old
 * generation too, and they keep whatever passed through them alive. Starting a new Map now and then avoids that.
 */
export class ChurnMap<K, V> {
  private map = new Map<K, V>()
  private deletes = 0

  get size(): number {
    return this.map.size
  }

  get(key: K): V | undefined {
    return this.map.size === 0 ? undefined : this.map.get(key)
  }

  set(key: K, value: V): void {
    this.map.set(key, value)
  }

  delete(key: K): boolean {
    if (!this.map.delete(key)) return false
    if (++this.deletes > DELETES_PER_RENEWAL + 16 * this.map.size) {
      this.deletes = 0
      this.map = new Map(this.map)
    }
    return true
  }

  /** A snapshot, so the map may change during a walk. */
  values(): V[] {
    return [...this.map.values()]
  }
}
