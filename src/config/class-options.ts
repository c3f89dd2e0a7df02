import * as z from 'zod'
import { oneOf, strict } from './parse.js'
import { Refusal, scalar } from './scalars.js'
import type { ClassCodec, Constructor } from './types.js'

// The last two are what TypeScript and esbuild turn #private fields into for older targets.
const NATIVE_OR_PRIVATE = /\{\s*\[native code\]\s*\}\s*$|this\.#|__classPrivateField|__private(Add|Get|Set)/

/** Copying the public fields of such a class would silently lose the rest of its state. */
function hidesState(type: unknown): boolean {
  for (let at = Object(type).prototype; at && Object.getPrototypeOf(at); at = Object.getPrototypeOf(at)) {
    if (NATIVE_OR_PRIVATE.test(Function.prototype.toString.call(at.constructor))) return true
  }
  return false
}

const plainClass = scalar((input) =>
  typeof input === 'function' && input.prototype && !hidesState(input)
    ? (input as Constructor)
    : new Refusal('a class with #private fields or a built-in base needs { class, encode, decode }'),
)

const callable = z.custom<never>((input) => typeof input === 'function', 'expected a function')
const codec = strict({ class: callable, encode: callable, decode: callable })

export const classesSchema = z.record(
  z.string(),
  oneOf<Constructor | ClassCodec>((input) => (typeof input === 'function' ? plainClass : codec)),
  'expected classes by name, such as { User, Order }: the names are stored, and must survive minifying',
)
