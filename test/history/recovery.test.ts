import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { TcpProxy } from '../support/proxy.js'

const redis = useRedis()

test('writes that keep coming do not keep the tier from recovering', async () => {
  const proxy = await TcpProxy.start(redis.server.port)
  onTestFinished(() => proxy.stop())
  const cache = testCache({ name: uniqueName(), tiers: memoryAndRedis(proxy.url, { timeout: '5s' }) })
  await cache.ready()
  proxy.cut()
  await eventually(() => expect(cache.stats().tiers.redis.state).toBe('down'))
  proxy.heal()
  // Every heartbeat now has writes arriving while it is under way.
  proxy.delay = 20
  let synced = false
  for (const deadline = Date.now() + 10_000; !synced && Date.now() < deadline; await sleep(1))
    synced = (await cache.delete('key')).synced
  expect(synced).toBe(true)
})
