import fc from 'fast-check'

const awkward = fc.constantFrom('$', 'v', '__proto__', 'toString', 'toJSON', '', '0', '\ud800', '{"$":', ',', '"')

/** Any text, with lone surrogates and the names that objects treat specially. */
export const anyText = fc.oneof(
  awkward,
  fc.string({ unit: 'binary', maxLength: 6 }),
  fc.string({
    unit: fc.constantFrom(...'%{}\n\r:/#*?[\\ 0aAu5'.split(''), '\ud800', '\udc00', '%0a', '%25'),
    maxLength: 6,
  }),
)

/** Any value that the cache can store without `classes`. */
export const storable = fc.letrec<{ value: unknown }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      anyText,
      fc.double(),
      fc.integer(),
      fc.bigInt(),
      fc.constantFrom(null, undefined, true, false, -0),
      fc.date(),
    ),
    fc.oneof(
      fc.uint8Array({ maxLength: 5 }).map((bytes) => Buffer.from(bytes)),
      fc.int16Array({ maxLength: 5 }),
      fc.bigUint64Array({ maxLength: 2 }),
    ),
    fc.array(tie('value'), { maxLength: 4 }),
    fc.dictionary(anyText, tie('value'), { maxKeys: 4 }),
    fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
    fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((pairs) => new Map(pairs)),
  ),
})).value
