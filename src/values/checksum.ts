/** A view of a larger buffer is not kept, since it would hold a large value in memory. */
const LARGEST_KEPT = 256 * 1024
let kept: DataView = new DataView(new ArrayBuffer(0))

/** Neighbouring records mostly lie in one buffer, and a new view costs half as much as a row's sum. */
function viewOf(buffer: ArrayBufferLike): DataView {
  if (kept.buffer === buffer) return kept
  const view = new DataView(buffer)
  if (buffer.byteLength <= LARGEST_KEPT) kept = view
  return view
}

/** Each step is one-to-one, so a change within one word always changes the state. */
function step(state: number, word: number): number {
  const mixed = Math.imul(state ^ word, 0x9e3779b1)
  return mixed ^ (mixed >>> 15)
}

/**
 * 31 bits over `bytes[start, end)` and the entry's id, so that bytes which turn up under another key are refused.
 * For a row, the two calls of zlib's CRC-32 that this would take cost three times as much.
 */
export function checksum(id: string, bytes: Uint8Array, start: number, end: number): number {
  const view = viewOf(bytes.buffer)
  const stop = bytes.byteOffset + end
  let even = end - start
  let odd = 0x2545f491
  let at = bytes.byteOffset + start
  for (let index = 0; index < id.length; index++) odd = step(odd, id.charCodeAt(index))
  for (; at + 8 <= stop; at += 8) {
    even = step(even, view.getInt32(at, true))
    odd = step(odd, view.getInt32(at + 4, true))
  }
  for (; at < stop; at++) even = step(even, view.getUint8(at))
  return step(step(0, even), odd) >>> 1
}
