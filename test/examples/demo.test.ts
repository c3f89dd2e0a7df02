import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { afterAll, describe, expect, it, onTestFinished } from 'vitest'
import { report } from '../../examples/demo/report.js'
import { scenes } from '../../examples/demo/scenes.js'
import { keysIn } from '../../examples/demo/trace.js'
import { eventually, useRedis } from '../support/caches.js'
import { RedisServer } from '../support/redis-server.js'
import { figures, startExample } from './run-example.js'

const SLOW = { timeout: 180_000 }
const redis = useRedis()
const dir = mkdtempSync(join(tmpdir(), 'tiercache-demo-'))
afterAll(() => rmSync(dir, { recursive: true }))

function file(name: string, content: string | Buffer) {
  writeFileSync(join(dir, name), content)
  return join(dir, name)
}

const demo = (args: string[], env: Record<string, string> = {}) => startExample('demo', args, { INIT_CWD: dir, ...env })

/** Runs the demo on a Redis that holds someone else's key, which must be all that is left. */
async function demoWithRedis(args: string[]) {
  const { admin, url } = redis.server
  await admin.set('tiercache-demo-of-another', 'kept')
  const result = await demo(args, { REDIS_URL: url }).ended
  expect(await admin.keys('*')).toEqual(['tiercache-demo-of-another'])
  return result
}

describe('the scenes', SLOW, () => {
  it.each([
    ['1 process with memory', 1, () => demo(['--quick']).ended],
    ['3 processes, each with memory → Redis', 3, () => demoWithRedis(['--quick'])],
  ])('run on %s', async (setting, processes, run) => {
    const { code, stdout, stderr } = await run()
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('Run 7 of 7') })
    expect(stdout).toContain(setting)
    expect(stdout.match(/Queries over time/g)).toHaveLength(3)

    const rows = (label: string) => figures(stdout, label).map(([queries, , atOnce]) => ({ queries, atOnce }))
    const [avalancheOff, breakdownOff, penetrationOff] = rows('off')
    const [avalancheOn, breakdownOn] = rows('on')
    expect(avalancheOff.queries).toBeGreaterThan(150)
    expect(avalancheOn.queries).toBeGreaterThan(150)
    expect(avalancheOn.atOnce).toBeLessThanOrEqual(4 * processes)
    expect(breakdownOff.atOnce).toBeGreaterThan(1)
    expect(breakdownOn.atOnce).toBe(1)
    expect(penetrationOff.queries).toBe(360)
    // 360 requests over 120 ids leave a few of them out.
    expect(rows('cached absence')[0].queries).toBeGreaterThan(100)
    expect(rows('cached absence')[0].queries).toBeLessThanOrEqual(120)
    expect(rows('Bloom filter')[0].queries).toBeLessThan(10)
  })

  it('are reported from what was counted', () => {
    const scene = { ...scenes(100)[0], duration: 400 }
    const queries = [110, 120, 130, 190, 450].map((start) => ({ start, end: start + 25 }))
    const latencies = Array.from({ length: 200 }, (_, index) => 200 - index)
    const text = report(scene, [{ defence: scene.defences[0], queries, latencies }])
    expect(figures(text, 'off')).toEqual([[5, 40, 3, 100, 198, 200]])
    expect(text).toContain('      │ █\n      │ █\n  off │ █  ▆\n')
  })
})

describe('a replay', SLOW, () => {
  // Two passes over more keys than memory holds, each key twice in a row.
  const trace = Array.from({ length: 10_000 }, (_, index) => `key ${(index >> 1) % 2500}`).join('\n')

  it('counts memory hits, and finds the file from where npm was run', async () => {
    file('plain.txt', trace)
    const { code, stdout } = await demo(['plain.txt']).ended
    expect(code).toBe(0)
    expect(figures(stdout, '(?:memory|redis|origin)')).toEqual([
      [10_000, 5000, 50, 50],
      [5000, 5000, 50],
    ])
  })

  it('counts Redis hits', async () => {
    const { code, stdout } = await demoWithRedis([file('packed.gz', gzipSync(trace))])
    expect(code).toBe(0)
    expect(figures(stdout, '(?:memory|redis|origin)')).toEqual([
      [10_000, 5000, 50, 50],
      [5000, 2500, 50, 25],
      [2500, 2500, 25],
    ])
  })

  it('removes its keys and reports nothing when it is interrupted', async () => {
    const server = await RedisServer.start()
    onTestFinished(() => server.stop())
    const long = file('long.txt', Array.from({ length: 100_000 }, (_, index) => index).join('\n'))
    const { child, ended } = demo([long], { REDIS_URL: server.url })
    await eventually(async () => expect(await server.admin.dbsize()).toBeGreaterThan(100), 120_000)
    child.kill('SIGINT')
    expect(await ended).toMatchObject({ code: 130, stdout: expect.not.stringContaining('hit ratio') })
    expect(await server.admin.dbsize()).toBe(0)
  })

  it.each([
    [['missing.txt'], `Cannot read the trace ${join(dir, 'missing.txt')}: there is no such file`],
    [[file('blank.txt', '\r\n \n')], 'blank.txt is empty'],
    [[file('huge-key.txt', `a\n${'k'.repeat(9000)}`)], 'stopped at key number 2'],
    [['a', 'b'], 'Give one trace at a time'],
    [['--fast'], "Unknown option '--fast'"],
  ])('refuses bad input (%#)', async (args, message) => {
    const { code, stdout, stderr } = await demo(args).ended
    expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) })
    expect(stderr).not.toMatch(/^ +at /m)
  })

  it('names a REDIS_URL that does not work, but not its password', async () => {
    const server = await RedisServer.start('--requirepass', 'right')
    onTestFinished(() => server.stop())
    const { code, stdout, stderr } = await demo([], { REDIS_URL: server.url.replace('//', '//:s3cret@') }).ended
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/Cannot use REDIS_URL.*WRONGPASS/) })
    expect(stdout + stderr).not.toContain('s3cret')
  })
})

describe('a trace', () => {
  async function read(path: string) {
    const keys: string[] = []
    for await (const key of keysIn(path)) keys.push(key)
    return keys
  }

  it.each([(text: string) => text, gzipSync])(
    'may have a BOM, CRLF, blank lines and no last line end (%#)',
    async (encode) => {
      const keys = Array.from({ length: 30_000 }, (_, index) => `é€ ${index}`)
      expect(await read(file('trace', encode(`\uFEFF${keys.join('\r\n\r\n ')}`)))).toEqual(keys)
      expect(await read(file('trace', encode('a')))).toEqual(['a'])
      expect(await read(file('trace', encode('')))).toEqual([])
    },
  )

  it.each([
    ['it is a directory', dir],
    ['the gzip data is cut short', file('cut.gz', gzipSync('a\nb\n').subarray(0, 14))],
    ['the gzip data is corrupt', file('bad.gz', gzipSync('a\nb\n').fill(255, 10))],
    ['it is not UTF-8 text', file('wide.txt', Buffer.from('a\nb\n', 'utf16le'))],
    ['it is not UTF-8 text', file('one-line.txt', 'k'.repeat(2 ** 21))],
  ])('is refused when %s', async (reason, path) => {
    await expect(read(path)).rejects.toThrow(`Cannot read the trace ${path}: ${reason}`)
  })
})
