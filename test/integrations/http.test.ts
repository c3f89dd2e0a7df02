import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import fc from 'fast-check'
import { afterEach, beforeEach, describe, expect, expectTypeOf, it, onTestFinished, vi } from 'vitest'
import { createCache, type EntryOptions } from '../../src/index.js'
import { type HttpCache, type HttpOptions, httpCache } from '../../src/integrations/http/index.js'
import { testCache, useRedis } from '../support/caches.js'

const GET = { method: 'GET', headers: {} }
const NO_STORE = 'private, no-store'
const row = { id: 1, name: 'Café' }
const never = () => new Promise<never>(() => {})
const text = (body: Uint8Array | null) => body && Buffer.from(body).toString()

describe('Cache-Control', () => {
  beforeEach(() => void vi.useFakeTimers())
  afterEach(() => void vi.useRealTimers())

  async function after(elapsed: number, entry: EntryOptions, options?: HttpOptions) {
    const cache = testCache({ jitter: 0, ...entry })
    await cache.set('k', row)
    vi.advanceTimersByTime(elapsed)
    const { headers, body } = await httpCache(cache, options).answer(GET, 'k', never)
    expect(text(body)).toBe(JSON.stringify(row))
    return headers['cache-control']
  }

  const windows = { ttl: '1m', staleWhileRevalidate: '30s', staleIfError: '5m' }
  const endless = { ttl: 'forever', staleWhileRevalidate: 'forever' }

  it.each<[number, EntryOptions, HttpOptions, string]>([
    [0, { ttl: '1m' }, {}, 'private, max-age=60, must-revalidate'],
    [20_001, { ttl: '1m' }, { public: true }, 'public, max-age=39, must-revalidate'],
    [59_500, { ttl: '1m' }, {}, 'private, max-age=0, must-revalidate'],
    [10_000, windows, {}, 'private, max-age=50, stale-while-revalidate=30, stale-if-error=300'],
    [70_000, windows, {}, 'private, max-age=0, stale-while-revalidate=20, stale-if-error=290'],
    [0, windows, { maxAge: '5s', maxStale: '1m' }, 'private, max-age=5, stale-while-revalidate=30, stale-if-error=60'],
    [0, windows, { maxAge: 0, maxStale: 0 }, 'private, max-age=0, must-revalidate'],
    [0, endless, {}, 'private, max-age=3600, stale-while-revalidate=3600'],
    [0, endless, { maxAge: 'forever', maxStale: 0 }, 'private, max-age=31536000, must-revalidate'],
  ])('after %i ms of %j, with %j, is "%s"', async (elapsed, entry, options, expected) => {
    expect(await after(elapsed, entry, options)).toBe(expected)
  })

  it('gives what is left of the error window when the loader fails', async () => {
    const cache = testCache({ jitter: 0, ...windows })
    await cache.set('k', row)
    vi.advanceTimersByTime(120_000)
    const { status, headers } = await httpCache(cache).answer(GET, 'k', () => Promise.reject(new Error('down')))
    expect([status, headers['cache-control']]).toEqual([200, 'private, max-age=0, stale-if-error=240'])
  })

  it("follows a call's own options", async () => {
    const { headers } = await httpCache(testCache()).answer(GET, 'k', () => row, { ttl: '7s', jitter: 0 })
    expect(headers['cache-control']).toBe('private, max-age=7, must-revalidate')
  })
})

describe('what the cache does not hold', () => {
  it.each([{ enabled: false }, { ttl: 0 }, { tiers: [] }])('is sent but not stored, under %j', async (config) => {
    const pages = httpCache(testCache(config), { public: true })
    const load = vi.fn(() => row)
    const { status, headers, body } = await pages.answer(GET, 'k', load)
    expect([status, headers['cache-control'], text(body)]).toEqual([200, NO_STORE, JSON.stringify(row)])
    expect(load).toHaveBeenCalledTimes(1)
    expect((await pages.answer({ headers: { 'if-none-match': headers.etag } }, 'k', load)).status).toBe(304)
  })

  it.each([null, undefined])('is a 404 for %s, whatever the conditions', async (absent) => {
    const pages = httpCache(testCache(), { public: true })
    for (const headers of [{}, { 'if-none-match': '*' }, { 'if-match': '"x"' }]) {
      expect(await pages.answer({ headers }, 'k', () => absent)).toEqual({
        status: 404,
        headers: { 'cache-control': NO_STORE, 'content-length': '0' },
        body: null,
      })
    }
  })

  it.each([0, false, ''])('does not include %j', async (value) => {
    const { status, body } = await httpCache(testCache()).answer(GET, 'k', () => value)
    expect([status, text(body)]).toEqual([200, JSON.stringify(value)])
  })

  it('includes a load that an invalidation overtook', async () => {
    const cache = testCache()
    const { headers, body } = await httpCache(cache).answer(GET, 'k', () => cache.delete('k').then(() => 'old'))
    expect([headers['cache-control'], text(body)]).toEqual([NO_STORE, '"old"'])
  })

  it('is not looked up if the Bloom filter ruled it out', async () => {
    const cache = testCache({ bloom: { capacity: 100, keys: () => [1] } })
    await cache.ready()
    const inspect = vi.spyOn(cache, 'inspect')
    expect((await httpCache(cache).answer(GET, 2, never)).status).toBe(404)
    expect(inspect).not.toHaveBeenCalled()
  })
})

describe('body and headers', () => {
  it('come from one entry when a write overtakes the read', async () => {
    const cache = testCache()
    const load = () => cache.set('k', 'new', { ttl: '1h' }).then(() => 'old')
    const { headers, body } = await httpCache(cache, { maxAge: '10m' }).answer(GET, 'k', load)
    expect([headers['cache-control'], text(body)]).toEqual(['private, max-age=600, must-revalidate', '"new"'])
  })

  it('never go back to a stale entry that the load could not replace', async () => {
    const cache = testCache({ staleIfError: '1h' })
    await cache.set('k', 'old')
    await cache.expire('k')
    // The `expire` keeps the load from being stored, and leaves the old entry in place.
    const { headers, body } = await httpCache(cache).answer(GET, 'k', () => cache.expire('k').then(() => 'new'))
    expect(await cache.inspect('k')).toMatchObject({ value: 'old', stale: true })
    expect([headers['cache-control'], text(body)]).toEqual([NO_STORE, '"new"'])
  })

  it('have a tag that follows the bytes and their type', async () => {
    const tag = async (value: string, options?: HttpOptions) =>
      (await httpCache(testCache(), options).answer(GET, Math.random(), () => value)).headers.etag
    expect(await tag('a')).toBe(await tag('a'))
    expect(await tag('a')).not.toBe(await tag('b'))
    expect(await tag('a')).not.toBe(await tag('a', { contentType: 'text/plain' }))
  })

  it('may be bytes, which stay apart from a shared value', async () => {
    const pages = httpCache<Buffer>(testCache({ values: 'shared' }), { render: (png) => png, contentType: 'image/png' })
    const first = await pages.answer(GET, 'k', () => Buffer.from([255, 0]))
    first.body?.fill(7)
    const { body, headers } = await pages.answer(GET, 'k', never)
    expect([[...body!], headers['content-type'], headers['content-length']]).toEqual([[255, 0], 'image/png', '2'])
  })

  it("keep users' text out of every header", async () => {
    const pages = httpCache(testCache({ ttl: 'forever' }), { render: String })
    const words = fc.string({
      unit: fc.constantFrom('\r\n', '"', ', public', 'set-cookie: a', '\0', 'é'),
      minLength: 1,
    })
    const property = fc.asyncProperty(words, async (word) => {
      const request = { headers: { 'if-none-match': word } }
      expect((await pages.answer(request, word, () => word, { tags: [word] })).headers).toEqual({
        'cache-control': 'private, max-age=3600, must-revalidate',
        'content-length': `${Buffer.byteLength(word)}`,
        'content-type': 'application/json',
        etag: expect.stringMatching(/^"[\w-]{27}"$/),
      })
    })
    await fc.assert(property, { seed: 1 })
  })
})

describe('across processes', () => {
  const redis = useRedis()

  it('gives the same tag, and the life that the first process left', async () => {
    const [a, b] = await redis.fleet(2, { ttl: '1h', jitter: 0 })
    const first = await httpCache(a).answer(GET, 'k', () => ({ ...row, at: new Date(0) }), { ttl: '60s' })
    const second = await httpCache(b).answer({ headers: { 'if-none-match': first.headers.etag } }, 'k', never)
    expect(second.status).toBe(304)
    expect(second.headers['cache-control']).toMatch(/max-age=([3-5]\d|60),/)
  })
})

type Call = (init?: RequestInit) => Promise<Response>

const transports: Record<string, (pages: HttpCache, load: () => unknown) => Promise<Call>> = {
  async 'node:http'(pages, load) {
    const server = createServer((request, response) => {
      response.setHeader('vary', 'accept-language')
      pages.send(request, response, 'k', load).catch((error) => response.writeHead(500).end(error.message))
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => server.close().closeAllConnections())
    return (init) => fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}`, init)
  },
  async Fetch(pages, load) {
    return async (init) => {
      const response = await pages
        .respond(new Request('http://localhost/', init), 'k', load)
        .catch((error) => new Response(error.message, { status: 500 }))
      response.headers.set('vary', 'accept-language')
      return response
    }
  },
}

describe.each(Object.entries(transports))('over %s', (_, start) => {
  const serve = (load: () => unknown = () => row) => start(httpCache(testCache({ ttl: 'forever' })), load)
  const lasting = 'private, max-age=3600, must-revalidate'

  it.each([
    ['GET', JSON.stringify(row)],
    ['HEAD', ''],
  ])('answers %s', async (method, body) => {
    const response = await (await serve())({ method })
    expect([response.status, await response.text()]).toEqual([200, body])
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'cache-control': lasting,
      'content-type': 'application/json',
      'content-length': '23',
      vary: 'accept-language',
    })
  })

  it.each<[string, Record<string, string>, number]>([
    ['GET', { 'if-none-match': 'TAG' }, 304],
    ['HEAD', { 'if-none-match': 'TAG' }, 304],
    ['GET', { 'if-none-match': 'W/TAG' }, 304],
    ['GET', { 'if-none-match': '"a,b" ,, W/"c",\tTAG , "d"' }, 304],
    ['GET', { 'if-none-match': '*' }, 304],
    ['GET', { 'if-none-match': 'TAG', 'cache-control': 'no-cache' }, 304],
    ['GET', { 'if-none-match': '"a", W/"b"' }, 200],
    ['GET', { 'if-none-match': '"*"' }, 200],
    ['GET', { 'if-none-match': '"a,*,b"' }, 200],
    ['GET', { 'if-none-match': 'xTAG' }, 200],
    ['GET', { 'if-none-match': 'w/TAG' }, 200],
    ['GET', { 'if-none-match': '' }, 200],
    ['GET', { 'if-modified-since': 'Fri, 01 Jan 2100 00:00:00 GMT' }, 200],
    ['GET', { 'if-match': '"a", TAG' }, 200],
    ['GET', { 'if-match': '*' }, 200],
    ['GET', { 'if-match': 'W/TAG' }, 412],
    ['GET', { 'if-match': '"a"', 'if-none-match': 'TAG' }, 412],
    ['GET', { 'if-match': 'TAG', 'if-none-match': 'TAG' }, 304],
    ['POST', { 'if-none-match': 'TAG' }, 412],
    ['POST', { 'if-none-match': '"a"' }, 200],
  ])('answers %s with %j by %i', async (method, conditions, status) => {
    const call = await serve()
    const etag = (await call()).headers.get('etag')!
    const headers = Object.entries(conditions).map(([name, value]) => [name, value.replace('TAG', etag)])
    const response = await call({ method, headers })
    expect([response.status, await response.text()]).toEqual([status, status === 200 ? JSON.stringify(row) : ''])
    expect(response.headers.get('etag')).toBe(status === 412 ? null : etag)
    expect(response.headers.get('cache-control')).toBe(status === 412 || method === 'POST' ? NO_STORE : lasting)
    expect(response.headers.has('content-type')).toBe(status === 200)
  })

  it('leaves the response to the caller when the loader fails', async () => {
    const response = await (await serve(() => Promise.reject(new Error('down'))))()
    expect([response.status, await response.text(), response.headers.get('cache-control')]).toEqual([500, 'down', null])
  })
})

describe('bad input', () => {
  it.each<[any, RegExp]>([
    [{ public: 'false' }, /public: expected true or false/],
    [{ maxAge: '60' }, /maxAge: digits alone are ambiguous/],
    [{ maxStale: -1 }, /maxStale: expected milliseconds/],
    [{ maxage: '1m' }, /unknown option "maxage"/],
    [{ render: 'json' }, /render: expected a function/],
    [{ contentType: 'text/html;\r\nset-cookie: a=b' }, /contentType: expected a media type/],
    [{ contentType: 'text/html\n' }, /contentType: expected a media type/],
    [null, /expected an object/],
  ])('%j is refused at once', (options, message) => {
    expect(() => httpCache(testCache(), options)).toThrow(message)
  })

  it('names a wrong argument', async () => {
    expect(() => httpCache({} as any)).toThrow(/takes a cache/)
    await expect(httpCache(testCache()).answer('k' as any, 'k', never)).rejects.toThrow(/must be the request/)
    const pages = httpCache(testCache(), { render: (value: any) => value })
    await expect(pages.answer(GET, 'k', () => row)).rejects.toThrow(/render must return a string or bytes/)
  })
})

it("takes its types from the cache's", () => {
  const products = createCache().namespace<typeof row>('product')
  expectTypeOf(httpCache(products, { render: (product) => product.name })).toEqualTypeOf<HttpCache<typeof row>>()
  // @ts-expect-error The loader gives another type.
  expectTypeOf(() => httpCache(products).answer(GET, 1, () => 'text')).toBeFunction()
})
