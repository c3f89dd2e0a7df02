import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { PROCESSES, type Stack, startStack } from '../../examples/edge/stack.js'
import { hasManyAddresses, METHODS, request } from '../../examples/edge/traffic.js'
import { eventually } from '../support/caches.js'
import { figures, startExample } from './run-example.js'

const SLOW = 180_000

describe('through nginx', () => {
  const steps: (() => unknown)[] = []
  let stack: Stack
  beforeAll(async () => {
    stack = await startStack((step) => steps.unshift(step))
  }, SLOW)
  afterAll(async () => {
    for (const step of steps) await step()
  })

  const edge = (id: number, options = {}) => request(stack, `/products/${id}`, options)
  const edgeStatuses = async (id: number) => [await edge(id), await edge(id)].map(({ headers }) => headers['x-edge'])

  it('a public response is kept, and answers HEAD and conditional requests', async () => {
    await stack.reset({}, { public: true })
    expect(await edgeStatuses(1)).toEqual(['MISS', 'HIT'])
    const { headers, product } = await edge(1)
    expect(product).toMatchObject({ id: 1, name: 'Product 1' })
    expect(await edge(1, { method: 'HEAD' })).toMatchObject({ status: 200, headers: { etag: headers.etag } })
    expect(await edge(1, { headers: { 'if-none-match': headers.etag } })).toMatchObject({
      status: 304,
      headers: { 'x-edge': 'HIT' },
    })
  })

  it.each([
    ['a response with the default options', 2, {}, {}],
    ['what a disabled cache gives', 3, { enabled: false }, { public: true }],
    ['an absent product', 999_999, {}, { public: true }],
  ])('%s is not kept', async (_, id, entry, http) => {
    await stack.reset(entry as object, http)
    expect(await edgeStatuses(id)).toEqual(['MISS', 'MISS'])
  })

  it('every process honours the tag that one gave', async () => {
    await stack.reset({}, {})
    const { etag } = (await request(stack, '/round_robin/products/4')).headers
    const pids = new Set<number>()
    for (const _ of stack.pids) {
      const { status, headers } = await request(stack, '/round_robin/products/4', {
        headers: { 'if-none-match': etag },
      })
      expect(status).toBe(304)
      pids.add(Number(headers['x-process']))
    }
    expect(pids).toEqual(new Set(stack.pids))
  })

  it('the levels do not add up their TTLs', async () => {
    await stack.reset({ ttl: '7s', jitter: 0 }, { public: true })
    // The entry spends 3 s in memory and Redis before nginx asks for it, and 1 s there before a browser does.
    await request(stack, '/round_robin/products/5')
    const endsBy = Date.now() + 7000
    await sleep(3000)
    const first = await edge(5)
    const maxAge = Number(/max-age=(\d+)/.exec(first.headers['cache-control']!)?.[1])
    const edgeEndsBy = Date.now() + (maxAge + 1) * 1000
    expect(maxAge).toBeLessThanOrEqual(4)
    await stack.rename(5, 'Changed')
    await sleep(1000)

    const kept = await edge(5)
    expect([kept.headers['x-edge'], kept.product?.name]).toEqual(['HIT', 'Product 5'])
    expect(kept.headers.date).toBe(first.headers.date)
    expect(Date.parse(kept.headers.date!) + maxAge * 1000).toBeLessThanOrEqual(endsBy)

    await sleep(edgeEndsBy + 100 - Date.now())
    const { headers, product } = await edge(5)
    expect([headers['x-edge'], product?.name]).toEqual(['EXPIRED', 'Changed'])
  })

  it('an invalidation reaches every process but not the edge', async () => {
    await stack.reset({}, { public: true })
    const everyProcess = () => Promise.all(stack.pids.map(() => request(stack, '/round_robin/products/6')))
    await Promise.all([edge(6), everyProcess()])
    await stack.rename(6, 'Changed')
    await eventually(async () => {
      expect((await everyProcess()).map(({ product }) => product?.name)).toEqual(Array(PROCESSES).fill('Changed'))
    })
    expect((await edge(6)).product?.name).toBe('Product 6')
  })

  it('a stale response is served while nginx refreshes it', async () => {
    await stack.reset({ staleWhileRevalidate: '1m' }, { public: true, maxAge: '1s' })
    await edge(7)
    await stack.rename(7, 'Changed')
    await eventually(async () => expect((await edge(7)).headers['x-edge']).toBe('STALE'))
    await eventually(async () => expect((await edge(7)).product?.name).toBe('Changed'))
  })
})

it('the example measures each way of balancing', { timeout: SLOW }, async () => {
  const { code, stdout, stderr } = await startExample('edge', ['--requests', '480']).ended
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringContaining('Error') })
  const [roundRobin, weights, leastConn, ipHash, urlHash] = METHODS.map((method) => {
    const [[memory, redis, queries, ...shares]] = figures(stdout, method)
    return { memory, redis, queries, shares }
  })
  expect(roundRobin.shares).toEqual([25, 25, 25, 25])
  expect(weights.shares).toEqual([50, 17, 17, 17])
  expect(Math.min(...leastConn.shares)).toBeGreaterThan(0)
  expect(ipHash.shares.filter(Boolean)).toHaveLength(hasManyAddresses ? PROCESSES : 1)
  // Memory has room for a process's share of these products, so none is ever fetched from Redis.
  expect(urlHash.redis).toBe(0)
  expect(urlHash.memory).toBeGreaterThan(roundRobin.memory)
  // However requests are spread, the processes load each product once between them.
  for (const { queries } of [weights, leastConn, ipHash, urlHash]) expect(queries).toBe(roundRobin.queries)
  expect(figures(stdout, 'nginx')[0][0]).toBeGreaterThan(0)
  expect(stdout).toMatch(/Node says "Renamed".*\n.*nginx had the new name/)
})
