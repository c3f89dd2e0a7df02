import 'reflect-metadata'
import { readFileSync } from 'node:fs'
import { compileFunction } from 'node:vm'
import { transformSync } from 'esbuild'
import ts from 'typescript'
import { describe, expect, it, vi } from 'vitest'
import * as tiercache from '../../src/index.js'
import { testCache, useRedis } from '../support/caches.js'
import { gate } from '../support/gate.js'
import { fakeTime, warnings } from '../support/in-step.js'

const redis = useRedis()
const source = readFileSync(new URL('catalog.ts', import.meta.url), 'utf8')

const COMPILERS = {
  tsc: (compilerOptions) =>
    ts.transpileModule(source, {
      compilerOptions: { ...compilerOptions, module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 },
    }).outputText,
  esbuild: (compilerOptions) =>
    transformSync(source, { loader: 'ts', format: 'cjs', target: 'es2022', tsconfigRaw: { compilerOptions } }).code,
}

describe.each([
  ['standard', 'tsc', '__esDecorate'],
  ['standard', 'esbuild', '__decorateElement'],
  ['legacy', 'tsc', '__metadata'],
  ['legacy', 'esbuild', '__decorateClass'],
])('as %s decorators, compiled by %s', (mode, compiler, helper) => {
  const legacy = mode === 'legacy'
  const code = COMPILERS[compiler]({ experimentalDecorators: legacy, emitDecoratorMetadata: legacy })
  const module = { exports: {} }
  compileFunction(code, ['module', 'exports', 'require'])(module, module.exports, () => tiercache)
  const { defineCatalog, decorateGetter } = module.exports as typeof import('./catalog.js')

  function setUp(cache = testCache()) {
    const origin = vi.fn(async (argument: any): Promise<unknown> => argument)
    const Catalog = defineCatalog(cache, origin)
    return { cache, origin, Catalog, catalog: new Catalog() }
  }

  it('are compiled in that mode', () => {
    expect(code).toContain(helper)
  })

  it('keep the name, the length and the metadata of a method, above and below other decorators', () => {
    const { find, above, below } = setUp().Catalog.prototype as any
    expect([find.name, find.length]).toEqual(['find', 2])
    expect([above, below].map((method) => Reflect.getMetadata('path', method))).toEqual(['/above', '/below'])
  })

  it('go on methods only', () => {
    expect(() => decorateGetter(testCache())).toThrow('@cached goes on a method')
  })

  describe('@cached', () => {
    it('loads once for each key, with its options, unless `when` says no', async () => {
      fakeTime()
      const { cache, origin, catalog, Catalog } = setUp()
      expect(await Promise.all([1, 1, 2, 0, 0].map((id) => catalog.find(id)))).toEqual([1, 1, 2, 0, 0])
      await new Catalog().find(1)
      expect(origin.mock.calls.flat()).toEqual([1, 2, 0, 0])
      expect(await cache.inspect(1)).toMatchObject({ remaining: 2000, tags: ['catalog'] })
    })

    it("uses each instance's injected cache, and its `this` in the key", async () => {
      const { Catalog, origin } = setUp()
      const [first, second] = [testCache(), testCache()]
      const catalogs = [
        new Catalog('a', first),
        new Catalog('b', first),
        new Catalog('a', first),
        new Catalog('a', second),
      ]
      expect(await Promise.all(catalogs.map((catalog) => catalog.findMine(1)))).toEqual(['a:1', 'b:1', 'a:1', 'a:1'])
      expect(origin).toHaveBeenCalledTimes(3)
      await expect(new Catalog().findMine(1)).rejects.toThrow('@cached found no cache')
    })

    it('works on static and inherited methods', async () => {
      const { Catalog, cache } = setUp()
      class Outlet extends Catalog {}
      await Promise.all([Outlet.count(), new Outlet().find(3)])
      expect(await cache.getMany(['count', 3])).toEqual(['Outlet', 3])
    })
  })

  describe('@cachePut', () => {
    it('always runs, and has stored the result everywhere when it resolves', async () => {
      const [a, b] = await redis.fleet(2)
      const { catalog, origin } = setUp(a)
      origin.mockResolvedValueOnce('v1').mockResolvedValueOnce('v2')
      expect([await catalog.save({ id: 1 }), await catalog.save({ id: 1 }), await catalog.find(1)]).toEqual([
        'v1',
        'v2',
        'v2',
      ])
      await catalog.save({ id: 0 })
      expect([await b.inspect(1), await b.has(0)]).toMatchObject([{ value: 'v2', tags: ['put'] }, false])
    })

    it('returns a result that cannot be stored, reports it, and drops the old value', async () => {
      warnings()
      const { cache, catalog, origin } = setUp()
      const unstorable = { run() {} }
      await cache.set(1, 'old')
      origin.mockResolvedValueOnce(unstorable)
      expect(await catalog.save({ id: 1 })).toBe(unstorable)
      expect([await cache.has(1), cache.errors]).toMatchObject([false, [{ code: 'UNSTORABLE' }]])
    })
  })

  describe('@cacheEvict', () => {
    it('runs after the method, so that a read during it leaves nothing old', async () => {
      const { cache, catalog, origin } = setUp()
      const writing = gate<string>()
      origin.mockReturnValueOnce(writing.passed)
      const updating = catalog.update({ id: 1 })
      await catalog.find(1)
      writing.open('done')
      expect([await updating, await cache.has(1)]).toEqual(['done', false])
    })

    it('removes keys, tags or all, and no more', async () => {
      const { cache, Catalog } = setUp()
      const [injected, keys] = [testCache(), [0, 1, 2, 3, 4, 'count']]
      const catalog = new Catalog('a', injected)
      for (const key of keys) await cache.set(key, key, { tags: [`tag${key}`] })
      await injected.set('k', 1, { tags: ['catalog'] })
      const left = () => keys.filter((key) => cache.peek(key) !== undefined)
      await Promise.all([catalog.update({ id: 0 }), catalog.update({ id: [1, 2] })])
      expect(left()).toEqual([0, 3, 4, 'count'])
      await catalog.retag('tag3')
      expect(left()).toEqual([0, 4])
      await catalog.reset()
      expect([left(), await injected.has('k')]).toEqual([[], false])
    })

    it('does not run the method if a tag is bad', async () => {
      const { catalog, origin } = setUp()
      await expect(catalog.retag('')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
      expect(origin).not.toHaveBeenCalled()
    })
  })

  describe.each(['save', 'update'] as const)('the write in %s', (method) => {
    it('invalidates also if it throws, under the key of the arguments as they came', async () => {
      const { cache, catalog, origin } = setUp()
      const error = new Error('lost the reply')
      await cache.set(1, 'old')
      origin.mockImplementationOnce((row) => {
        row.id = 2
        throw error
      })
      await expect(catalog[method]({ id: 1 })).rejects.toBe(error)
      expect(await cache.has(1)).toBe(false)
    })

    it('does not run if its key is bad', async () => {
      const { catalog, origin } = setUp()
      await expect(catalog[method]({} as never)).rejects.toThrow('A key is a string or a finite number')
      expect(origin).not.toHaveBeenCalled()
    })
  })
})

it('checks the options when the class is defined', () => {
  const { cached, cachePut, cacheEvict }: any = tiercache
  const cache = testCache()
  const key = () => 1
  for (const decorator of [cached, cachePut]) {
    const decorate = (...args) => decorator(...args)(async () => {}, { kind: 'method' })
    expect(() => decorate(cache, {})).toThrow('key must be a function')
    expect(() => decorate(cache, { key, tll: 1 })).toThrow('did you mean "ttl"?')
    expect(() => decorate(undefined, { key })).toThrow('found no cache')
  }
  for (const options of [{}, { all: false }])
    expect(() => cacheEvict(cache, options)).toThrow('give key, tags or all: true')
  expect(() => cacheEvict(cache, { tag: ['t'] })).toThrow('did you mean "tags"?')
  expect(() => cacheEvict(cache, { key: 'k' })).toThrow("key: expected a function of the method's arguments")
})
