import { expect, it } from 'vitest'
import { testCache } from '../support/caches.js'

it('stores a small value whose nested objects each end in a "$" field', async () => {
  let value: object = {}
  for (let depth = 0; depth < 30; depth++) value = { child: value, $: depth }
  const cache = testCache()
  await cache.set('k', value)
  expect(await cache.get('k')).toEqual(value)
})
