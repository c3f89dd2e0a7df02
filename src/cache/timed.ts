import { real } from '../runtime/timers.js'
import type { Reply, Store } from '../tiers/store.js'
import type { CacheEvents } from './events.js'
import type { Scope } from './scope.js'

/** Emits a `tierCall` event when a call to a store ends, if anybody listens. */
export function timed<T extends Reply | boolean>(
  scope: Scope,
  store: Store,
  operation: CacheEvents['tierCall']['operation'],
  call: Promise<T>,
): Promise<T> {
  const { events } = scope.core
  if (!events.wants.tierCall) return call
  const startedAt = real.now()
  return call.then((result) => {
    // A fill that was refused is no failure of the tier.
    const failed = typeof result === 'object' ? result.down === true : operation === 'fill' ? !store.up : !result
    const duration = real.now() - startedAt
    events.emit('tierCall', scope.space, { namespace: scope.name, tier: store.name, operation, duration, failed })
    return result
  })
}
