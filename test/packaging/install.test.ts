import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { useRedis } from '../support/caches.js'
import { readPage } from '../support/markdown.js'
import { ROOT, run } from '../support/run.js'

vi.setConfig({ testTimeout: 300_000, hookTimeout: 600_000 })

const redis = useRedis()
const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
const peers = Object.keys(manifest.peerDependencies)
const example = readPage('README.md').samples[0].code
const tool = (name: string) => join(ROOT, 'node_modules/.bin', name)

// All of it happens in a copy, so that nothing here touches the checkout's dist/ or finds its node_modules by accident.
const scratch = mkdtempSync(join(tmpdir(), 'tiercache-packaging-'))
const source = join(scratch, 'source')
const tarball = join(scratch, `${manifest.name}-${manifest.version}.tgz`)
afterAll(() => rmSync(scratch, { recursive: true }))

beforeAll(async () => {
  cpSync(ROOT, source, {
    recursive: true,
    filter: (path) => !/^(\.git|node_modules|dist|\.types)$/.test(basename(path)),
  })
  const settings = ['user.name=test', 'user.email=test@localhost', 'commit.gpgsign=false', 'core.hooksPath=none']
  for (const command of [['init'], ['add', '.'], ['commit', '-m', 'Snapshot']]) {
    await run('git', [...settings.flatMap((setting) => ['-c', setting]), ...command], { cwd: source })
  }
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'))
  await run('npm', ['pack', '--pack-destination', scratch], { cwd: source })
})

/** A user's project, with the package installed from `spec` before the tests of the enclosing block. */
function project(name: string, spec: string) {
  const cwd = join(scratch, name)
  const write = (file: string, text: string) => writeFileSync(join(cwd, file), text)
  beforeAll(async () => {
    mkdirSync(cwd)
    write('package.json', '{ "private": true }')
    await run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', spec], { cwd, timeout: 540_000 })
  })
  const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')]
  return {
    cwd,
    write,
    node: (...args: string[]) => run(process.execPath, args, { cwd }),
    tsc: (...args: string[]) => run(tool('tsc'), ['--strict', '--target', 'es2022', ...types, ...args], { cwd }),
  }
}

function expectExampleOutput({ stdout, stderr }) {
  expect(stderr).toBe('')
  expect(stdout.match(/query/g)).toHaveLength(2)
  expect(stdout).toContain('1970-01-01T00:00:00.000Z')
}

function testExample({ write, tsc, node }: ReturnType<typeof project>) {
  test("the README's example type-checks and runs, under import and require", async () => {
    const misuse =
      '\n// @ts-expect-error Proves that the types are not `any`.\nexport const bad = () => createCache({ ttl: true })'
    for (const file of ['example.mts', 'example.cts']) write(file, example + misuse)
    await tsc('--module', 'node16', 'example.mts', 'example.cts')
    for (const file of ['example.mjs', 'example.cjs']) expectExampleOutput(await node(file))
  })
}

describe('from a git URL', () => {
  testExample(project('from-git', `git+${pathToFileURL(source).href}`))
})

describe('from npm pack', () => {
  const user = project('from-tarball', tarball)
  const { cwd, write, node } = user
  testExample(user)

  test('publint and @arethetypeswrong/cli find nothing', async () => {
    expect((await run(tool('publint'), ['run', tarball, '--strict'])).stdout).toContain('All good')
    expect((await run(tool('attw'), [tarball, '--no-definitely-typed'])).stdout).toContain('No problems found')
  })

  /** Each entry point refuses bad arguments with the main one's own CacheError, so there is one copy of the classes. */
  async function expectToLoad(calls: Record<string, string>) {
    for (const [type, load] of Object.entries({ module: 'await import', commonjs: 'require' })) {
      const lines = Object.entries(calls).map(
        ([name, call]) =>
          `try { (${load}('tiercache/${name}')).${call}() } catch (error) {
            console.log(error instanceof (${load}('tiercache')).CacheError || error)
          }`,
      )
      const { stdout } = await node(`--input-type=${type}`, '--eval', lines.join('\n'))
      expect(stdout).toBe('true\n'.repeat(lines.length))
    }
  }

  test('no peer is installed, and only nest and otel need theirs', async () => {
    expect(peers.filter((peer) => existsSync(join(cwd, 'node_modules', peer)))).toEqual([])
    await expectToLoad({ keyv: 'keyvTier', testing: 'tierContract', 'cache-manager': 'cacheManagerStore' })
    await node('--eval', "require('tiercache/http'); import('tiercache/http')")
  })

  test('with the peers, nest and otel load, and the types fit those of the real packages', async () => {
    for (const peer of peers) {
      mkdirSync(dirname(join(cwd, 'node_modules', peer)), { recursive: true })
      symlinkSync(join(ROOT, 'node_modules', peer), join(cwd, 'node_modules', peer))
    }
    await expectToLoad({ nest: 'TiercacheModule.forRootAsync', otel: 'instrument' })
    const uses = `
      import type { ModuleMetadata } from '@nestjs/common'
      import { createCache as createManager } from 'cache-manager'
      import Keyv from 'keyv'
      import { createCache } from 'tiercache'
      import { cacheManagerStore } from 'tiercache/cache-manager'
      import { keyvTier } from 'tiercache/keyv'
      import { TiercacheModule } from 'tiercache/nest'
      import { instrument } from 'tiercache/otel'
      import { tierContract } from 'tiercache/testing'
      const cache = createCache<string>({ name: 'a', tiers: [keyvTier(new Keyv())] })
      createManager({ stores: [cacheManagerStore(cache)] })
      instrument(cache)
      tierContract(() => keyvTier(new Keyv()))
      export const module: ModuleMetadata = { imports: [TiercacheModule.forRoot()] }`
    for (const file of ['uses.mts', 'uses.cts']) write(file, uses)
    await user.tsc('--module', 'nodenext', '--noEmit', '--skipLibCheck', 'uses.mts', 'uses.cts')
  })

  describe.each(['esm', 'cjs'] as const)('bundled and minified as %s', (format) => {
    /** Runs it where there is no node_modules to fall back on. */
    async function runBundle(contents: string, banner = '') {
      const outfile = join(scratch, `bundle.${format === 'esm' ? 'mjs' : 'cjs'}`)
      const stdin = { contents, resolveDir: cwd, loader: 'ts' } as const
      const options = { bundle: true, minify: true, platform: 'node', logLevel: 'silent' } as const
      const { warnings } = await build({ ...options, stdin, format, outfile, banner: { js: banner } })
      expect(warnings).toEqual([])
      return run(process.execPath, [outfile], { cwd: scratch, env: { REDIS_URL: redis.server.url } })
    }

    test("the README's example runs", async () => expectExampleOutput(await runBundle(example)))

    test('Redis, a Bloom filter and a registered class work', async () => {
      const program = `
        import { createCache } from 'tiercache'
        class Money { constructor(public cents: bigint) {} }
        const open = () => createCache({
          name: 'bundled-${format}',
          tiers: [{ type: 'memory' }, { type: 'redis', url: process.env.REDIS_URL, timeout: '10s' }],
          classes: { Money },
          bloom: { capacity: 1000, keys: () => ['known'] },
        })
        async function main() {
          const [a, b] = [open(), open()]
          await Promise.all([a.ready(), b.ready()])
          await a.getOrSet('known', () => new Money(5n))
          const money = await b.getOrSet('known', () => 'loaded twice')
          const absent = await b.getOrSet('unknown', () => 'not filtered')
          console.log(money instanceof Money, money.cents, absent, b.stats().loads)
          await Promise.all([a.close(), b.close()])
        }
        main()`
      // ioredis is CommonJS, and esbuild leaves its calls of require('node:…') in an ES module as they are.
      const banner = "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);"
      expect(await runBundle(program, format === 'esm' ? banner : '')).toEqual({
        stdout: 'true 5n null 0\n',
        stderr: '',
      })
    })
  })
})
