import 'reflect-metadata'
import { CACHE_MANAGER, CacheInterceptor, CacheModule, CacheTTL } from '@nestjs/cache-manager'
import {
  Controller,
  Get,
  Header,
  Injectable,
  Module,
  type ModuleMetadata,
  Param,
  ParseIntPipe,
  Put,
  UseInterceptors,
} from '@nestjs/common'
import { NestFactory } from '@nestjs/core'
import { describe, expect, onTestFinished, test } from 'vitest'
import { type Cache, cached, cacheEvict, cachePut } from '../../../src/index.js'
import { cacheManagerStore } from '../../../src/integrations/cache-manager/index.js'
import { cacheToken, InjectCache, TiercacheModule } from '../../../src/integrations/nest/index.js'
import { eventually, memoryAndRedis, uniqueName, useRedis } from '../../support/caches.js'
import { freePort } from '../../support/redis-server.js'

const redis = useRedis()
const sharedConfig = () => ({ name: uniqueName(), tiers: memoryAndRedis(redis.server.url, { timeout: '5s' }) })

async function start(metadata: ModuleMetadata) {
  @Module(metadata)
  class Root {}
  const app = await NestFactory.create(Root, { logger: false, abortOnError: false, forceCloseConnections: true })
  onTestFinished(() => app.close())
  await app.listen(0, '127.0.0.1')
  const url = await app.getUrl()
  const request = (path: string, method = 'GET') => fetch(url + path, { method })
  return { app, request, text: async (path: string, method?: string) => (await request(path, method)).text() }
}

const byId = { key: (id: number) => id }

@Injectable()
class Products {
  queries = 0
  constructor(@InjectCache('product') readonly cache: Cache<string>) {}

  @cached((self: Products) => self.cache, byId)
  async find(id: number) {
    return `product ${id}, query ${++this.queries}`
  }
}

@Controller()
class Routes {
  runs = 0
  @InjectCache() readonly cache!: Cache
  constructor(readonly products: Products) {}

  @Get('provider/:id')
  provider(@Param('id', ParseIntPipe) id: number) {
    return this.products.find(id)
  }

  @cached((self: Routes) => self.cache, byId)
  @Get('above/:id')
  @Header('x-kept', 'yes')
  async above(@Param('id', ParseIntPipe) id: number) {
    return `${id + 1}, run ${++this.runs}`
  }

  @Get('below/:id')
  @Header('x-kept', 'yes')
  @cached((self: Routes) => self.cache, byId)
  async below(@Param('id', ParseIntPipe) id: number) {
    return `${id + 1}, run ${++this.runs}`
  }

  @cacheEvict((self: Routes) => self.products.cache, byId)
  @Put('evict/:id')
  async evict(@Param('id', ParseIntPipe) _id: number) {}

  @Put('put/:id')
  @cachePut((self: Routes) => self.products.cache, byId)
  async put(@Param('id', ParseIntPipe) id: number) {
    return `product ${id}, put`
  }
}

@Module({
  imports: [TiercacheModule.forFeature({ product: { ttl: '1h', jitter: 0 } })],
  providers: [Products],
  controllers: [Routes],
})
class Shop {}

describe('decorators', () => {
  test.each(['above', 'below'])('@cached %s a route keeps the route, its pipes and its headers', async (where) => {
    const { request, text } = await start({ imports: [TiercacheModule.forRoot(), Shop] })
    expect(await text(`/${where}/1`)).toBe('2, run 1')
    const again = await request(`/${where}/1`)
    expect([await again.text(), again.headers.get('x-kept')]).toEqual(['2, run 1', 'yes'])
    expect(await text(`/${where}/2`)).toBe('3, run 2')
    expect((await request(`/${where}/x`)).status).toBe(400)
  })

  test("two applications share a provider's results and invalidations", async () => {
    const config = sharedConfig()
    const a = await start({ imports: [TiercacheModule.forRoot(config), Shop] })
    const b = await start({ imports: [TiercacheModule.forRoot(config), Shop] })
    expect(await a.text('/provider/7')).toBe('product 7, query 1')
    expect(await b.text('/provider/7')).toBe('product 7, query 1')
    expect(b.app.get(Products).queries).toBe(0)

    await b.text('/evict/7', 'PUT')
    await eventually(async () => expect(await a.text('/provider/7')).toBe('product 7, query 2'))
    await b.text('/put/7', 'PUT')
    await eventually(async () => expect(await a.text('/provider/7')).toBe('product 7, put'))
  })
})

describe('the module', () => {
  test('forFeature gives a namespace of the one cache, with its options', async () => {
    const { app, text } = await start({ imports: [TiercacheModule.forRoot({ ttl: '1m' }), Shop] })
    await text('/provider/1')
    const entry = await app.get<Cache>(cacheToken()).namespace('product').inspect(1)
    expect(entry?.remaining).toBeGreaterThan(3_000_000)
  })

  test('forRootAsync builds the config from other providers', async () => {
    @Module({ providers: [{ provide: 'tier', useValue: 'injected' }], exports: ['tier'] })
    class Settings {}
    const root = TiercacheModule.forRootAsync({
      imports: [Settings],
      inject: ['tier'],
      useFactory: async (name: string) => ({ tiers: [{ type: 'memory', name }] }),
    })
    const { app } = await start({ imports: [root] })
    expect(Object.keys(app.get<Cache>(cacheToken()).stats().tiers)).toEqual(['injected'])
  })

  test('it closes on shutdown, after providers have made their last invalidations', async () => {
    const results: unknown[] = []
    @Injectable()
    class Worker {
      constructor(@InjectCache() readonly cache: Cache) {}
      async onModuleDestroy() {
        results.push(await this.cache.delete('a'))
      }
      async beforeApplicationShutdown() {
        results.push(await this.cache.delete('b'))
      }
    }
    const clients = async () =>
      String(await redis.server.admin.client('LIST'))
        .trim()
        .split('\n').length
    const { app } = await start({ imports: [TiercacheModule.forRoot(sharedConfig())], providers: [Worker] })
    await app.get<Cache>(cacheToken()).ready()
    expect(await clients()).toBeGreaterThan(1)
    await app.close()
    expect(results).toEqual([{ synced: true }, { synced: true }])
    await eventually(async () => expect(await clients()).toBe(1))
  })

  test('the application starts and answers while Redis is down', async () => {
    const config = { name: uniqueName(), tiers: memoryAndRedis(`redis://127.0.0.1:${await freePort()}`) }
    const { app, text } = await start({ imports: [TiercacheModule.forRoot(config), Shop] })
    app.get<Cache>(cacheToken()).on('error', () => {})
    expect(await text('/provider/1')).toBe('product 1, query 1')
  })

  test('a bad config stops the start, naming the cause', async () => {
    await expect(start({ imports: [TiercacheModule.forRoot({ tll: 1 } as never)] })).rejects.toThrow('mean "ttl"')
    const forgetful = TiercacheModule.forRootAsync({ useFactory: (() => {}) as never })
    await expect(start({ imports: [forgetful] })).rejects.toThrow('must return the config')
    expect(() => TiercacheModule.forRootAsync({ useClass: Object } as never)).toThrow('needs `useFactory`')
    expect(() => TiercacheModule.forFeature(['product'] as never)).toThrow('options by namespace')
  })
})

describe('@nestjs/cache-manager', () => {
  @Controller()
  @UseInterceptors(CacheInterceptor)
  class Legacy {
    runs = 0
    @Get('page')
    @CacheTTL(3_600_000)
    page() {
      return { run: ++this.runs }
    }
  }

  function startLegacy(config = {}) {
    const legacy = CacheModule.registerAsync({
      inject: [cacheToken()],
      useFactory: (cache: Cache) => ({ stores: [cacheManagerStore(cache)], namespace: 'legacy' }),
    })
    return start({ imports: [TiercacheModule.forRoot(config), legacy], controllers: [Legacy] })
  }

  test('CacheInterceptor caches across applications, in the namespace and for the TTL that it was given', async () => {
    const config = sharedConfig()
    const [a, b] = [await startLegacy(config), await startLegacy(config)]
    expect((await a.request('/page')).headers.get('x-cache')).toBe('MISS')
    const entry = await eventually(async () => {
      const found = await b.app.get<Cache>(cacheToken()).namespace('legacy').inspect('/page')
      expect(found?.value).toEqual({ run: 1 })
      return found
    })
    expect(entry?.remaining).toBeGreaterThan(3_000_000)
    expect((await b.request('/page')).headers.get('x-cache')).toBe('HIT')

    await a.app.get(CACHE_MANAGER).del('/page')
    await eventually(async () => expect((await b.request('/page')).headers.get('x-cache')).toBe('MISS'))
  })

  test('the store is used as it is, so wrap hits and rich values survive', async () => {
    const manager = (await startLegacy()).app.get(CACHE_MANAGER)
    expect(await manager.wrap('a', () => new Date(1))).toEqual(new Date(1))
    expect(await manager.wrap('a', () => new Date(2))).toEqual(new Date(1))
  })
})
