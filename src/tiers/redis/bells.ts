import { real } from '../../runtime/timers.js'
import type { Bell } from '../store.js'

/** The calls in this process that wait for a load elsewhere, by entry id. */
export class Bells {
  private readonly listeners = new Map<string, Set<() => void>>()

  get any(): boolean {
    return this.listeners.size > 0
  }

  listen(id: string): Bell {
    let rung = false
    let wake: (() => void) | undefined
    const ring = (): void => {
      rung = true
      wake?.()
    }
    const rings = (this.listeners.get(id) ?? new Set()).add(ring)
    this.listeners.set(id, rings)
    return {
      wait: (limit) =>
        new Promise((resolve) => {
          // The callers' own deadline holds the process open; a background refresh should not.
          const timer = real.setTimeout(() => wake?.(), limit).unref()
          wake = () => {
            real.clearTimeout(timer)
            rung = false
            wake = undefined
            resolve()
          }
          if (rung) wake()
        }),
      close: () => {
        if (rings.delete(ring) && rings.size === 0) this.listeners.delete(id)
      },
    }
  }

  ring(id: string): void {
    for (const ring of this.listeners.get(id) ?? []) ring()
  }

  ringAll(): void {
    for (const id of this.listeners.keys()) this.ring(id)
  }
}
