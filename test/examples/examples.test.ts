import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test, vi } from 'vitest'
import { useRedis } from '../support/caches.js'
import { ROOT, run, shellEnv } from '../support/run.js'

vi.setConfig({ testTimeout: 120_000 })
const redis = useRedis()
const argsOf = (name: string) => ['--import', 'tsx', `examples/${name}/main.ts`]

async function linesOf(name: string, env = {}) {
  const { stdout } = await run(process.execPath, argsOf(name), { env })
  return stdout.trimEnd().split('\n')
}

test('the HTTP service loads once, caches absence, sees its writes, and exits on SIGTERM', async () => {
  const env = shellEnv({ PORT: '0', REDIS_URL: redis.server.url })
  const child = spawn(process.execPath, argsOf('http-service'), {
    cwd: ROOT,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  const base = /http:\/\/[\d.:]+/.exec(String(await once(child.stdout, 'data')))?.[0]
  const call = async (path: string, init?: RequestInit): Promise<any> => (await fetch(base + path, init)).json()

  const burst = await Promise.all(Array.from({ length: 20 }, () => call('/products/1')))
  expect(burst).toEqual(Array(20).fill({ id: 1, name: 'Kettle' }))
  expect([await call('/products/2'), await call('/products/2')]).toEqual(Array(2).fill({ error: 'no such product' }))
  expect(await call('/stats')).toMatchObject({ loads: 2, tiers: { redis: {} } })
  await call('/products/1', { method: 'PUT', body: 'Teapot' })
  expect(await call('/products/1')).toEqual({ id: 1, name: 'Teapot' })

  child.kill('SIGTERM')
  expect(await once(child, 'exit')).toEqual([0, null])
})

test('decorators', async () => {
  expect(await linesOf('decorators')).toEqual([
    '  query: tea in north',
    'two reads: 4 4',
    'after @cachePut: 6',
    '  query: tea in south',
    'another shop: 4',
    '  query: tea in north',
    'after @cacheEvict: 3',
  ])
})

test('the custom tier outlives a restart, and passes the contract', async () => {
  expect(await linesOf('custom-tier')).toEqual([
    'first start: built by the first start; hits in the folder: 0',
    'second start: built by the first start; hits in the folder: 1',
    expect.stringMatching(/^passed all \d\d checks/),
  ])
})

test.each([
  [{}, 'stored for 600 s'],
  [{ NODE_ENV: 'production' }, 'stored for 3600 s'],
  [{ NODE_ENV: 'production', CACHE_TTL: '30s' }, 'stored for 30 s'],
  [{ NODE_ENV: 'test' }, 'disabled: nothing is stored'],
  [{ TIERCACHE_ENABLED: 'off' }, 'disabled: nothing is stored'],
])('config with %j', async (env, outcome) => {
  expect(await linesOf('config', env)).toEqual(['tiers: memory', outcome])
})

test('config adds Redis, and explains a bad variable', async () => {
  expect((await linesOf('config', { REDIS_URL: redis.server.url }))[0]).toBe('tiers: memory, redis')
  await expect(linesOf('config', { CACHE_TTL: '30' })).rejects.toThrow(/ttl: .*got "30"/)
})

test('ORM entities come back from Redis with their classes', async () => {
  expect(await linesOf('orm', { REDIS_URL: redis.server.url })).toEqual([
    'from the database: Order of 2024, total 12; loads: 1',
    'from the cache: Order of 2024, total 12; loads: 1',
    'changed, not saved: Order of 2024, total 12; loads: 1',
    'saved: Order of 2024, total 22; loads: 2',
  ])
})
