import { CacheError, messageOf } from '../runtime/errors.js'
import { digest } from './keys.js'
import { Kinds } from './kinds.js'
import { pack, type Tree } from './pack.js'

const kinds = new Kinds()
const UNORDERED = new Set<unknown>(['Map', 'Set', 'object'])
const MAX_INPUT_BYTES = 16 * 2 ** 20
const MAX_PLAIN_LENGTH = 1024

function spell(tree: Tree): string {
  if (typeof tree !== 'object' || tree === null) return JSON.stringify(tree)
  if (Array.isArray(tree)) return `[${tree.map(spell).join()}]`
  if (tree.$ === undefined) {
    const fields = Object.keys(tree).map((name) => `${JSON.stringify(name)}:${spell(tree[name] as Tree)}`)
    return `(${fields.sort().join()})`
  }
  // Query parsers make objects without a prototype; as arguments they mean the same as plain ones.
  if (tree.$ === 'bare') return spell(tree.v as Tree)
  const data = UNORDERED.has(tree.$) ? (tree.v as Tree[]).map(spell).sort().join() : spell(tree.v as Tree)
  return `${tree.$ as string}<${data}>`
}

/**
 * Turns arguments into a key. Different arguments give different keys; the order of an object's properties, a Map's
 * entries or a Set's members does not matter. A long key becomes its SHA-256.
 *
 * @throws On what it cannot tell apart: functions, symbols, cycles and instances of classes.
 * @example cache.getOrSet(keyOf('search', { text, page }), load)
 */
export function keyOf(...parts: unknown[]): string {
  try {
    const key = (pack(parts, kinds, MAX_INPUT_BYTES) as Tree[]).map(spell).join()
    return key.length > MAX_PLAIN_LENGTH ? `#${digest(key)}` : key
  } catch (error) {
    const { cause } = error as Error
    // The fix that `pack` ends with is for values. What a getter threw has none, and is kept whole.
    const reason = messageOf(error).replace(/^value/, 'parts')
    const message = `keyOf cannot make a key: ${cause === undefined ? reason.replace(/: [^:]*$/, '') : reason}`
    throw new CacheError('INVALID_ARGUMENT', `${message}. Pass the plain data that identifies it`)
  }
}
