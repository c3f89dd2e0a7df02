import { ChurnMap } from '../runtime/churn-map.js'
import type { Flight } from './flight.js'

/** A namespace's flights that still own their keys. Only these may be joined, or may store what they find. */
export class Flights {
  private readonly reads = new ChurnMap<string, Flight>()
  private readonly loads = new ChurnMap<string, Flight>()
  /** Further loads of a key, under `singleflight: false`. */
  private readonly extra = new Map<string, Set<Flight>>()

  get any(): boolean {
    return this.reads.size + this.loads.size + this.extra.size > 0
  }

  /** A plain read never waits for a loader, so the two kinds do not mix. */
  find(key: string, loading: boolean): Flight | undefined {
    return (loading ? this.loads : this.reads).get(key)
  }

  add(flight: Flight, beside: boolean): void {
    if (beside) this.extra.set(flight.key, (this.extra.get(flight.key) ?? new Set()).add(flight))
    else (flight.demand ? this.loads : this.reads).set(flight.key, flight)
  }

  remove(flight: Flight): void {
    const extra = this.extra.size > 0 ? this.extra.get(flight.key) : undefined
    if (!extra?.delete(flight)) (flight.demand ? this.loads : this.reads).delete(flight.key)
    else if (extra.size === 0) this.extra.delete(flight.key)
  }

  disown(key: string, doom: boolean): void {
    if (!this.any) return
    this.reads.get(key)?.disown(doom)
    this.loads.get(key)?.disown(doom)
    for (const flight of this.extra.get(key) ?? []) flight.disown(doom)
  }

  *all(): Generator<Flight> {
    yield* this.reads.values()
    yield* this.loads.values()
    for (const flights of this.extra.values()) yield* flights
  }
}
