function mix(state: number): number {
  let hash = Math.imul(state ^ (state >>> 16), 0x7feb352d)
  hash = Math.imul(hash ^ (hash >>> 15), 0x846ca68b)
  return (hash ^ (hash >>> 16)) >>> 1
}

/** Two independent 31-bit hashes of a key. Stored Bloom filters and tag markers depend on these exact values. */
export function hashPair(key: string): [number, number] {
  let first = 0x2545f491 ^ key.length
  let second = 0x61c88647
  for (let at = 0; at < key.length; at++) {
    const unit = key.charCodeAt(at)
    first = Math.imul(first ^ unit, 0x9e3779b1)
    first ^= first >>> 15
    second = Math.imul(second + unit, 0x2c1b3c6d)
    second ^= second >>> 13
  }
  return [mix(first), mix(second)]
}

const BITS_IN_BYTE = Uint8Array.from({ length: 256 }, (_, byte) => byte.toString(2).replaceAll('0', '').length)

export function countBits(bytes: Uint8Array): number {
  let count = 0
  for (let at = 0; at < bytes.length; at++) count += BITS_IN_BYTE[bytes[at] as number] as number
  return count
}
