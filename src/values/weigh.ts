// Sizes are those of 64-bit V8 without pointer compression, as Node builds it.
const WORD = 8
const TWO_BYTE = /[\u0100-\uffff]/
/** Past this many fields V8 keeps an object as a hash table, with names of its own. */
const MAX_FAST_FIELDS = 128

/** `weigh` for a value that is held by reference, and so may be anything: a cycle, or a Proxy that throws. */
export function weighAnything(value: unknown): number {
  try {
    return weigh(value, new Set())
  } catch {
    return 0
  }
}

/** An estimate of the heap that a tree holds. */
export function weigh(value: unknown, seen?: Set<object>, depth = 0): number {
  if (typeof value === 'string') return 20 + (value.length > 32 && TWO_BYTE.test(value) ? 2 : 1) * value.length
  if (typeof value === 'number') return (value | 0) === value ? 0 : 16
  if (typeof value !== 'object' || value === null) return 0
  if (seen !== undefined) {
    if (seen.has(value) || depth > 256) return 0
    seen.add(value)
    if (value instanceof Date) return 112
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return 192 + value.byteLength
    if (value instanceof Map) return 160 + 32 * value.size + weigh([...value].flat(), seen, depth + 1)
    if (value instanceof Set) return 160 + 24 * value.size + weigh([...value], seen, depth + 1)
  }
  return Array.isArray(value) ? weighList(value, seen, depth + 1) : weighFields(value, seen, depth + 1)
}

function weighList(items: unknown[], seen: Set<object> | undefined, depth: number): number {
  let total = 0
  let numbers = true
  for (const item of items) {
    total += weigh(item, seen, depth)
    numbers &&= typeof item === 'number'
  }
  // An array of numbers alone holds them unboxed.
  return 6 * WORD + WORD * items.length + (numbers ? 0 : total)
}

function weighFields(fields: object, seen: Set<object> | undefined, depth: number): number {
  let total = 3 * WORD
  let count = 0
  for (const name in fields) {
    // A getter of a shared value must not run for the sake of an estimate.
    const field = seen ? Object.getOwnPropertyDescriptor(fields, name)?.value : fields[name as keyof object]
    total += WORD + weigh(field, seen, depth)
    if (++count > MAX_FAST_FIELDS) total += 5 * WORD + weigh(name)
  }
  return total
}
