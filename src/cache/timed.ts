import { real } from '../runtime/timers.js'
import type { Store } from '../tiers/store.js'
import type { CacheEvents } from './events.js'
import type { Scope } from './scope.js'

/** When a call to a store begins, or 0 if nobody listens for `tierCall` events. */
export function startCall(scope: Scope): number {
  return scope.core.events.wants.tierCall ? real.now() : 0
}

export function endCall(
  scope: Scope,
  store: Store,
  operation: CacheEvents['tierCall']['operation'],
  start: number,
  worked: boolean,
): void {
  if (start === 0) return
  const call = { namespace: scope.name, tier: store.name, operation, duration: real.now() - start, failed: !worked }
  scope.core.events.emit('tierCall', scope.space, call)
}
