import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { context, metrics, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus'
import { MeterProvider } from '@opentelemetry/sdk-metrics'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { expect, onTestFinished, test, vi } from 'vitest'
import { instrument } from '../../src/integrations/otel/index.js'
import { eventually, testCache, useRedis } from '../support/caches.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())

/** The real SDK, with its Prometheus exporter behind an HTTP server. */
async function telemetry() {
  const prometheus = new PrometheusExporter({ preventServerStart: true })
  const meterProvider = new MeterProvider({ readers: [prometheus] })
  const exporter = new InMemorySpanExporter()
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] })
  const server = createServer(prometheus.getMetricsRequestHandler.bind(prometheus)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close())
  const page = async () => (await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)).text()
  return {
    providers: { meterProvider, tracerProvider },
    spans: () => exporter.getFinishedSpans(),
    page,
    inSpan: <T>(name: string, work: () => Promise<T>) =>
      tracerProvider.getTracer('app').startActiveSpan(name, (span) => work().finally(() => span.end())),
    /** The samples of one metric whose labels include these. */
    samples: async (name: string, ...labels: string[]) => {
      return (await page())
        .split('\n')
        .filter((line) => line.startsWith(`tiercache_${name}{`) && labels.every((label) => line.includes(label)))
        .map((line) => Number(line.split(' ').at(-1)))
    },
  }
}

const fail = () => Promise.reject(new RangeError('no row for secret-key'))

test('Prometheus sees hits by tier, loads, stale answers, refusals and evictions', async () => {
  const { providers, samples } = await telemetry()
  const tiers = [
    { type: 'memory', maxEntries: 1 },
    { type: 'redis', url: redis.server.url, timeout: '5s' },
  ] as const
  const [cache] = await redis.fleet(1, { tiers })
  instrument(cache, providers)
  const users = cache.namespace('user', { staleIfError: '1h', bloom: { capacity: 1000, keys: () => [1, 2] } })
  await cache.ready()
  for (const id of [1, 2, 2, 2, 1, 404]) await users.getOrSet(id, () => id)
  await users.expire(1)
  expect(await users.getOrSet(1, fail)).toBe(1)

  const of = (name: string, ...labels: string[]) => samples(name, 'tiercache_namespace="user"', ...labels)
  expect(await of('hits_total', 'tier="memory"')).toEqual([2])
  expect(await of('hits_total', 'tier="redis"')).toEqual([1])
  expect(await of('misses_total')).toEqual([users.stats().misses])
  expect(await of('loads_total')).toEqual([3])
  expect(await of('load_errors_total')).toEqual([1])
  expect(await of('stale_total')).toEqual([1])
  expect(await of('filtered_total')).toEqual([1])
  expect(await of('deletes_total')).toEqual([1])
  expect(await of('evictions_total', 'tier="memory"')).toEqual([2])
  expect(await of('load_duration_count', 'outcome="ok"')).toEqual([2])
  expect(await of('load_duration_count', 'outcome="error"')).toEqual([1])
  expect(await of('tier_call_duration_count', 'tier="redis"', 'operation="write"')).toEqual([1])
  expect((await of('load_duration_sum')).reduce((a, b) => a + b)).toBeCloseTo(users.stats().loadTime / 1000, 6)
  expect(await samples('tier_entries')).toEqual([1])
})

test('the breaker and held invalidations show, also after the outage', async () => {
  const { providers, samples, spans, inSpan } = await telemetry()
  const tier = { ...mapTier(), timeout: '5s' }
  const cache = testCache({ name: 'shop', tiers: [tier] })
  instrument(cache, providers)
  const state = async () => [await samples('tier_up'), await samples('tier_held')]
  const faults = [vi.spyOn(tier, 'get'), vi.spyOn(tier, 'delete')].map((spy) => spy.mockImplementation(fail as never))
  await inSpan('request', () => cache.deleteMany([1, 2, 3]))
  expect(await state()).toEqual([[0], [3]])
  expect(spans()[0]).toMatchObject({ name: 'tiercache write map', status: { code: SpanStatusCode.ERROR } })
  for (const fault of faults) fault.mockRestore()
  await eventually(async () => expect(await state()).toEqual([[1], [0]]))
  expect(await samples('tier_outages_total')).toEqual([1])
})

test("each request's trace has its own tier calls and load, with the origin's spans under the load", async () => {
  const { providers, spans, inSpan } = await telemetry()
  const [cache] = await redis.fleet(1)
  instrument(cache, providers)
  const request = (key: string) => inSpan(key, () => cache.getOrSet(key, () => inSpan('query', async () => 1)))
  await Promise.all([request('a'), request('b')])

  const childrenOf = (parent) =>
    spans().filter((span) => span.parentSpanContext?.spanId === parent.spanContext().spanId)
  for (const key of ['a', 'b']) {
    await eventually(() => {
      const children = childrenOf(spans().find(({ name }) => name === key))
      expect(children.map(({ name }) => name)).toEqual([
        'tiercache read redis',
        'tiercache load',
        'tiercache fill redis',
      ])
      expect(childrenOf(children[1]).map(({ name }) => name)).toEqual(['query'])
      expect(children[0].kind).toBe(SpanKind.CLIENT)
      expect(children[0].duration).not.toEqual([0, 0])
      expect(Math.abs(children[0].startTime[0] - Date.now() / 1000)).toBeLessThan(60)
    })
  }
})

test('outside a trace, only loads make spans', async () => {
  const { providers, spans } = await telemetry()
  const [cache] = await redis.fleet(1)
  instrument(cache, providers)
  await cache.getOrSetMany([1, 2], () => new Map())
  expect(spans()).toMatchObject([{ name: 'tiercache load', attributes: { 'tiercache.key_count': 2 } }])
})

test("no key, tag, value or error message is reported, and the loader's error is untouched", async () => {
  const { providers, spans, page, inSpan } = await telemetry()
  const [cache] = await redis.fleet(1)
  instrument(cache, providers)
  await inSpan('request', async () => {
    await expect(cache.getOrSet('secret-key', fail)).rejects.toBeInstanceOf(RangeError)
    await cache.set('secret-key', 'secret-value', { tags: ['secret-tag'] })
    await cache.deleteByTag('secret-tag')
  })
  expect(spans().find(({ name }) => name === 'tiercache load')).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'error.type': 'RangeError' },
  })
  const traced = spans().map(({ name, attributes, events, status }) => [name, attributes, events, status])
  expect(JSON.stringify(traced) + (await page())).not.toContain('secret')
})

test('it listens to nothing that a memory hit emits, nor to errors, which would silence their warnings', async () => {
  const { providers, spans, inSpan } = await telemetry()
  const cache = testCache()
  const on = vi.spyOn(cache, 'on')
  instrument(cache, providers)
  expect(new Set(on.mock.calls.map(([event]) => event))).toEqual(new Set(['load', 'tierCall', 'tierState']))
  await cache.set('a', 1)
  await inSpan('request', () => cache.getOrSet('a', fail))
  expect(spans().map(({ name }) => name)).toEqual(['request'])
})

test('attributes tell caches apart, and namespaces can be summed', async () => {
  const { providers, samples, page } = await telemetry()
  const [a, b] = [testCache(), testCache()]
  instrument(a, { ...providers, attributes: { cache: 'a' }, byNamespace: false })
  instrument(b, { ...providers, attributes: { cache: 'b' } })
  for (const tenant of ['tenant1', 'tenant2']) await a.namespace(tenant).getOrSet(1, () => 1)
  expect([await samples('loads_total', 'cache="a"'), await samples('loads_total', 'cache="b"')]).toEqual([[2], [0]])
  expect(await page()).not.toContain('tenant')
})

test('the global providers are the default, and the returned function stops the reporting', async () => {
  const { providers, samples, spans } = await telemetry()
  metrics.setGlobalMeterProvider(providers.meterProvider)
  trace.setGlobalTracerProvider(providers.tracerProvider)
  onTestFinished(() => [metrics, trace].forEach((api) => api.disable()))
  const cache = testCache()
  const stop = instrument(cache)
  await cache.getOrSet(1, () => 1)
  expect(await samples('loads_total')).toEqual([1])
  stop()
  instrument(cache, { meterProvider: false, tracerProvider: false })
  await cache.getOrSet(2, () => 2)
  expect(await samples('loads_total')).not.toEqual([2])
  expect([await samples('load_duration_count'), spans().length]).toEqual([[1], 1])
})

test('bad arguments are refused', () => {
  expect(() => instrument({} as never)).toThrow('takes what createCache() returns')
  expect(() => instrument(testCache(), { meter: {} } as never)).toThrow('no option "meter"')
})
