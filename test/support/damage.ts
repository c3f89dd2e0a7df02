import fc from 'fast-check'

const noise = fc.oneof(
  fc.uint8Array({ maxLength: 12 }).map((bytes) => Buffer.from(bytes)),
  fc
    .constantFrom(' ', '\n', '~', '~ ', 'L', 'X', '0', '9', '-1', '1e9', '9'.repeat(30), '[', '"')
    .map((text) => Buffer.from(text)),
)

const edit = fc.tuple(
  fc.nat(),
  fc.constantFrom(0, 1, 1, 2, 20, Infinity),
  fc.oneof(noise, fc.constant(Buffer.alloc(0))),
)

/** One of the samples with up to three stretches cut out, replaced or added; or just random bytes. */
export function damaged(samples: Buffer[]) {
  const edited = fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([sample, edits]) =>
      edits.reduce((bytes, [place, cut, added]) => {
        const at = place % (bytes.length + 1)
        return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + cut)])
      }, sample),
    )
  const random = fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes))
  return fc.oneof({ arbitrary: edited, weight: 9 }, { arbitrary: random, weight: 1 })
}
