import fc from 'fast-check'
import { expect, it } from 'vitest'
import { checkOptions } from '../../src/config/call-options.js'
import { ENTRY_DEFAULTS, overlay, parseEntryOptions } from '../../src/config/entry-options.js'

function outcome(check, options) {
  try {
    return overlay({}, check(options))
  } catch (error) {
    return (error as Error).message
  }
}

const primitives = [undefined, null, false, true, 0, 0.5, 1500.2, -1, Number.NaN, Infinity]
const texts = ['1m', ' 2 Days', '300', '10%', 'off', 'forever', 'Process', '']
const objects = [[], ['a'], [''], { add: ['1s', '2s'] }, { add: ['2s', '1s'] }, () => 1]
const value = fc.constantFrom<unknown>(...primitives, ...texts, ...objects)

it('gives what the schema gives, the first time and from memory', () => {
  const name = fc.constantFrom(...Object.keys(ENTRY_DEFAULTS), 'tll', 'constructor')
  const options = fc.oneof({ arbitrary: fc.dictionary(name, value, { maxKeys: 2 }), weight: 9 }, value)
  const property = fc.property(options, (given) => {
    const expected = outcome(parseEntryOptions, given)
    expect([outcome(checkOptions, given), outcome(checkOptions, given)]).toEqual([expected, expected])
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
})

it('sees a change to an array or object that it has passed', () => {
  const options = { jitter: { add: ['1s', '2s'] as [string, string] }, tags: ['a'] }
  const first = checkOptions(options)
  options.jitter.add[1] = '3s'
  options.tags.push('b')
  expect(checkOptions(options)).toEqual({ jitter: { add: [1000, 3000] }, tags: ['a', 'b'] })
  expect(first).toEqual({ jitter: { add: [1000, 2000] }, tags: ['a'] })
})

it("reads an option that is a getter of the object's class", () => {
  class Options {
    get ttl() {
      return '7s'
    }
  }
  expect(checkOptions(new Options())).toEqual({ ttl: 7000 })
})
