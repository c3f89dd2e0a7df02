import { CacheError, messageOf, quote } from '../runtime/errors.js'
import { BIGINT, DOLLAR_OBJECT, foreignName, type Kind, type Kinds, ODD_NUMBER, UNDEFINED } from './kinds.js'

/**
 * A value as JSON data, with each rich type in a box: `{ $: kind, v: data }`. Every tier holds this tree or its
 * text, so every tier rebuilds a value by the same code, `unpack`.
 */
export type Tree = null | boolean | number | string | Tree[] | { [field: string]: Tree }

const MAX_DEPTH = 256

/** Whether a tree's text has boxes. Without any, the tree is the value itself. */
export function hasBoxes(json: string): boolean {
  // A search stops at each match of its first character, so the rare one goes first.
  return json.includes('$":') && json.includes('{"$":')
}

/** Thrown from deep inside a value. Each container adds its step on the way out. */
class Obstacle {
  readonly trail: [holder: object, step: string | number][] = []
  constructor(readonly problem: string) {}

  explain(): string {
    const seen = new Set<object>()
    let path = 'value'
    for (const [holder, step] of this.trail.reverse()) {
      if (seen.has(holder)) return `${path} refers back to an object that contains it: remove the cycle`
      seen.add(holder)
      if (path.length > 400) continue
      path += typeof step === 'string' && /^\w+$/.test(step) ? `.${step}` : `[${JSON.stringify(step).slice(0, 80)}]`
    }
    return `${path} ${this.problem}`
  }
}

function via(error: unknown, holder: object, step: string | number): unknown {
  if (error instanceof Obstacle) error.trail.push([holder, step])
  return error
}

export function tooLarge(limit: number): CacheError {
  return new CacheError('UNSTORABLE', `value is over ${limit} bytes: cache less, or raise maxValueBytes`)
}

/** One walk that checks a value and copies it. */
class Packer {
  /** Counts a lower bound of the encoded size, so that a huge value is refused before it is walked. */
  private room: number

  constructor(
    private readonly kinds: Kinds,
    private readonly limit: number,
  ) {
    this.room = limit
  }

  any(value: unknown, depth: number): Tree {
    this.room -= typeof value === 'string' ? value.length + 2 : 1
    if (this.room < 0) throw tooLarge(this.limit)
    if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value
    if (typeof value === 'number') {
      return Number.isFinite(value) && !Object.is(value, -0) ? value : this.box(ODD_NUMBER, value, depth)
    }
    if (typeof value === 'object') return this.object(value, depth + 1)
    if (value === undefined) return this.box(UNDEFINED, value, depth)
    if (typeof value === 'bigint') return this.box(BIGINT, value, depth)
    throw new Obstacle(`is a ${typeof value}: leave it out`)
  }

  private object(value: object, depth: number): Tree {
    if (depth > MAX_DEPTH) throw new Obstacle(`is nested more than ${MAX_DEPTH} deep: flatten it`)
    const prototype = Object.getPrototypeOf(value)
    if (prototype === Object.prototype) return this.record(value, depth)
    if (prototype === Array.prototype) return this.list(value as unknown[], depth)
    const kind = this.kinds.of(prototype)
    if (kind !== undefined) return this.box(kind, value, depth)
    const foreign = foreignName(prototype)
    if (foreign === 'Object') return this.record(value, depth)
    if (foreign === 'Array') return this.list(value as unknown[], depth)
    const name = quote(String(prototype.constructor?.name ?? ''))
    throw new Obstacle(`is an instance of ${name}: register it under \`classes\`, or cache a plain object`)
  }

  private record(value: object, depth: number): Tree {
    const fields: Record<string, unknown> = { ...value }
    if (Object.getOwnPropertySymbols(fields).length > 0) throw new Obstacle('has a symbol as a key: leave it out')
    if ('$' in fields) return this.box(DOLLAR_OBJECT, value, depth)
    for (const name in fields) {
      try {
        const field = fields[name]
        const packed = this.any(field, depth)
        if (packed !== field) fields[name] = packed
      } catch (error) {
        throw via(error, value, name)
      }
    }
    return fields as Tree
  }

  private list(value: unknown[], depth: number): Tree {
    if (value.length > this.room) throw tooLarge(this.limit)
    if (Object.values(value).length > value.length) throw new Obstacle('is an array with named fields: use an object')
    const items = [...value]
    for (let index = 0; index < items.length; index++) {
      try {
        items[index] = this.any(items[index], depth)
      } catch (error) {
        throw via(error, value, index)
      }
    }
    return items as Tree
  }

  private box(kind: Kind, value: unknown, depth: number): Tree {
    const data = kind.encode(value)
    // The box and its data are one level to the user, unless a codec could nest boxes without end.
    const plain = Array.isArray(data) || Object.getPrototypeOf(data ?? 0) === Object.prototype
    return { $: kind.name, v: this.any(data, plain ? depth - 1 : depth) }
  }
}

/** A private copy of `value` as a tree, or an error that names the path and the fix. */
export function pack(value: unknown, kinds: Kinds, limit: number): Tree {
  try {
    return new Packer(kinds, limit).any(value, 0)
  } catch (error) {
    if (error instanceof CacheError) throw error
    if (error instanceof Obstacle) throw new CacheError('UNSTORABLE', error.explain())
    throw new CacheError('UNSTORABLE', `reading the value failed: ${messageOf(error)}`, { cause: error })
  }
}
