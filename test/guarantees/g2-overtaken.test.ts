import { AsyncLocalStorage } from 'node:async_hooks'
import { describe, expect, it } from 'vitest'
import { eventually, testCache, useRedis } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import { watch } from '../support/in-step.js'

const redis = useRedis()

describe('a value whose tag is deleted while a call is on its way to the loader', () => {
  const options = { tags: () => ['t'], staleIfError: '1h' } as const

  async function expired() {
    const [cache] = await redis.fleet(1)
    await cache.set('k', 'deleted', options)
    await cache.expire('k')
    return cache
  }

  it('is not given to the loader as stale', async () => {
    const cache = await expired()
    const answer = cache.getOrSet('k', ({ stale }) => stale ?? 'new', options)
    await Promise.all([cache.deleteByTag('t'), answer])
    expect(await answer).toBe('new')
  })

  it('is not given to a batch loader as stale', async () => {
    const cache = await expired()
    const answer = cache.getOrSetMany(['k'], (_, { stale }) => new Map([['k', stale.get('k') ?? 'new']]), options)
    await Promise.all([cache.deleteByTag('t'), answer])
    expect(await answer).toEqual(['new'])
  })
})

it("runs the loader of a call that joined an overtaken load in that call's own async context", async () => {
  const cache = testCache({ tags: () => ['t'] })
  const request = new AsyncLocalStorage<string>()
  const loader = gatedLoader()
  const first = request.run('first', () => cache.getOrSet('k', loader.load))
  await cache.deleteByTag('t')
  const second = request.run('second', () => cache.getOrSet('k', () => request.getStore()))
  loader.finish('old')
  expect(await Promise.all([first, second])).toEqual(['old', 'second'])
})

it('answers a call that a listener for stale makes while the load fails', async () => {
  const cache = testCache({ staleIfError: '1h' })
  await cache.set('k', 'old')
  await cache.expire('k')
  let inner: ReturnType<typeof watch> = {}
  const stop = cache.on('stale', () => {
    stop()
    inner = watch(cache.getOrSet('k', () => 'new', { staleIfError: 0 }))
  })
  expect(await cache.getOrSet('k', () => Promise.reject(new Error('down')))).toBe('old')
  await eventually(() => expect(inner).not.toEqual({}), 1000)
})

it('keeps a disable() that follows an enable for the fleet', async () => {
  const [cache] = await redis.fleet(1)
  const spreading = cache.enable({ everywhere: true })
  cache.disable()
  await spreading
  expect(cache.enabled).toBe(false)
})
