import type { ClassCodec, Constructor } from '../config/types.js'

/** How one type that JSON lacks is turned into simpler data and back. Its name is stored. */
export interface Kind {
  readonly name: string
  encode(value: any): unknown
  decode(data: any): unknown
}

function toBase64(view: ArrayBufferView): string {
  return Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString('base64')
}

/** Memory of its own: a slice of Buffer's pool would be misaligned, and would show its neighbours. */
function fromBase64(text: string): ArrayBuffer {
  return new Uint8Array(Buffer.from(text, 'base64')).buffer
}

const VIEWS = [
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
  DataView,
] as (new (
  buffer: ArrayBuffer,
) => ArrayBufferView)[]

const BUILT_IN: ClassCodec[] = [
  { class: Date, encode: (date: Date) => date.getTime(), decode: (time: number) => new Date(time) },
  { class: Map, encode: (map: Map<unknown, unknown>) => [...map], decode: (pairs: []) => new Map(pairs) },
  { class: Set, encode: (set: Set<unknown>) => [...set], decode: (items: []) => new Set(items) },
  { class: Buffer, encode: toBase64, decode: (text: string) => Buffer.from(text, 'base64') },
  { class: ArrayBuffer, encode: (buffer: ArrayBuffer) => toBase64(new Uint8Array(buffer)), decode: fromBase64 },
  ...VIEWS.map((View) => ({ class: View, encode: toBase64, decode: (text: string) => new View(fromBase64(text)) })),
]

export const UNDEFINED: Kind = { name: 'undefined', encode: () => null, decode: () => undefined }
export const BIGINT: Kind = { name: 'bigint', encode: String, decode: BigInt }
/** NaN, the infinities and -0. */
export const ODD_NUMBER: Kind = { name: 'number', encode: (value) => (value === 0 ? '-0' : `${value}`), decode: Number }
/** An object that has a "$" of its own, and would be taken for a box. */
export const DOLLAR_OBJECT: Kind = { name: 'object', encode: Object.entries, decode: Object.fromEntries }

function fieldsKind(name: string, prototype: object | null): Kind {
  return {
    name,
    encode: (instance: object) => ({ ...instance }),
    decode(fields: Record<string, unknown>) {
      const instance = Object.create(prototype)
      for (const field in fields) {
        // Assigning would run a setter of the same name, "__proto__" among them.
        if (!(field in instance)) instance[field] = fields[field]
        else Object.defineProperty(instance, field, Object.getOwnPropertyDescriptor(fields, field) as object)
      }
      return instance
    },
  }
}

function codecKind(name: string, codec: ClassCodec): Kind {
  return { name, encode: codec.encode.bind(codec), decode: codec.decode.bind(codec) }
}

/** The built-in kinds and a cache's registered classes. */
export class Kinds {
  readonly byName = new Map<string, Kind>()
  private readonly byPrototype = new Map<object | null, Kind>()

  constructor(classes: Record<string, Constructor | ClassCodec> = {}) {
    for (const kind of [UNDEFINED, BIGINT, ODD_NUMBER, DOLLAR_OBJECT]) this.byName.set(kind.name, kind)
    this.add(null, fieldsKind('bare', null))
    for (const codec of BUILT_IN) this.add(codec.class.prototype, codecKind(codec.class.name, codec))
    for (const [name, given] of Object.entries(classes)) {
      if (typeof given === 'function') this.add(given.prototype, fieldsKind(`.${name}`, given.prototype))
      else this.add(given.class.prototype, codecKind(`.${name}`, given))
    }
  }

  of(prototype: object | null): Kind | undefined {
    return this.byPrototype.get(prototype) ?? this.byName.get(foreignName(prototype))
  }

  private add(prototype: object | null, kind: Kind): void {
    this.byPrototype.set(prototype, kind)
    this.byName.set(kind.name, kind)
  }
}

/** The name of a built-in type from another realm. Under Jest, all that Node itself returns is such. */
export function foreignName(prototype: object | null): string {
  if (prototype === null || prototype instanceof Object || !Object.hasOwn(prototype, 'constructor')) return ''
  const type: unknown = (prototype as object).constructor
  return typeof type === 'function' && Function.prototype.toString.call(type).includes('[native code]') ? type.name : ''
}
