import { createHash } from 'node:crypto'

/** Numbers from 0 up to 1 that depend on the seed alone, so that runs to be compared get the same requests. */
export function draws(seed: string, count: number) {
  const bytes = createHash('shake128', { outputLength: 4 * count })
    .update(seed)
    .digest()
  return Array.from({ length: count }, (_, index) => bytes.readUInt32LE(4 * index) / 2 ** 32)
}
