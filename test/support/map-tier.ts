/** The smallest custom tier. It ignores TTLs, which the library must make up for. */
export function mapTier(name = 'map') {
  const data = new Map<string, Uint8Array>()
  return {
    name,
    data,
    get: (key: string) => data.get(key),
    set: (key: string, bytes: Uint8Array, _ttlMs: number) => data.set(key, bytes),
    delete: (key: string) => data.delete(key),
  }
}
