import { expect, test } from 'vitest'
import { memoryAndRedis, testCache, uniqueName } from '../support/caches.js'
import { mapTier } from '../support/map-tier.js'
import { freePort } from '../support/redis-server.js'

test('a stale value in a custom tier covers a failing loader while Redis is down too', async () => {
  const [name, tier] = [uniqueName(), mapTier()]
  const writer = testCache({ name, tiers: [tier], staleIfError: '1h' })
  await writer.set('k', 'old')
  await writer.expire('k')

  const reader = testCache({ name, tiers: [...memoryAndRedis(`redis://127.0.0.1:${await freePort()}`), tier] })
  expect(await reader.getOrSet('k', () => Promise.reject(new Error('the origin is down')))).toBe('old')
})
