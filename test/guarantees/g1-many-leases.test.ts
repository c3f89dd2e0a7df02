import { expect, onTestFinished, test } from 'vitest'
import { memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import { TcpProxy } from '../support/proxy.js'

const redis = useRedis()

test('a holder of very many leases is taken over when it dies, though those leases are longer', async () => {
  const proxy = await TcpProxy.start(redis.server.port)
  onTestFinished(() => proxy.stop())
  const name = uniqueName()
  const open = (url: string) => testCache({ name, tiers: memoryAndRedis(url, { lease: '2s', timeout: '5s' }) })
  const [holder, other] = [open(proxy.url), open(redis.server.url)]
  await Promise.all([holder.ready(), other.ready()])

  const batch = gatedLoader<Map<number, string>>()
  const keys = Array.from({ length: 40_000 }, (_, key) => key)
  const loading = holder.getOrSetMany(keys, batch.load, { loadTimeout: 'forever' })
  await batch.began
  proxy.cut()
  expect(await redis.server.admin.pttl(`${name}:/:39999`)).toBeGreaterThan(12_000)

  expect(await other.getOrSet(39_999, () => 'taken over', { loadTimeout: '8s' })).toBe('taken over')
  batch.finish(new Map())
  await loading
}, 60_000)
