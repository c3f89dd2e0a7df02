import { mapTier } from './map-tier.js'

type Method = 'get' | 'set' | 'delete'

/** A `mapTier` whose calls go through `fault`, which may do the real work now, later or never. */
export function faultyTier(store = mapTier()) {
  const through = (method: Method, key: string, work: () => unknown): any => {
    tier.calls++
    return tier.fault ? tier.fault(method, key, work) : work()
  }
  const tier = {
    name: store.name,
    data: store.data,
    calls: 0,
    fault: undefined as ((method: Method, key: string, work: () => unknown) => unknown) | undefined,
    get: (key: string) => through('get', key, () => store.get(key)),
    set: (key: string, bytes: Uint8Array, ttlMs: number) => through('set', key, () => store.set(key, bytes, ttlMs)),
    delete: (key: string) => through('delete', key, () => store.delete(key)),
  }
  return tier
}
