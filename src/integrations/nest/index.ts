import { type DynamicModule, type FactoryProvider, Inject, type OnApplicationShutdown } from '@nestjs/common'
import { type Cache, type CacheConfig, CacheError, createCache, type NamespaceOptions } from '../../index.js'

/** The argument of `TiercacheModule.forRootAsync`. */
export interface TiercacheAsyncOptions {
  /** Modules that export what `inject` names. */
  imports?: DynamicModule['imports']
  /** The providers that `useFactory` is given, in order. */
  inject?: FactoryProvider['inject']
  /** Gives the config, as `createCache` takes it. */
  useFactory: (...injected: any[]) => CacheConfig<any> | Promise<CacheConfig<any>>
}

/** The injection token of the cache, or of a namespace of `forFeature`: for `inject` lists, `app.get` and overrides. */
export function cacheToken(namespace?: string): string {
  return namespace === undefined ? 'tiercache' : `tiercache:${namespace}`
}

/**
 * Injects the cache, or a namespace that `forFeature` declared.
 *
 * @example constructor(\@InjectCache('product') readonly cache: Cache<Product>) {}
 */
export function InjectCache(namespace?: string): PropertyDecorator & ParameterDecorator {
  return Inject(cacheToken(namespace))
}

// The last phase of a shutdown: requests in flight and `onModuleDestroy` hooks may still invalidate.
const closer: FactoryProvider<OnApplicationShutdown> = {
  provide: 'tiercache closer',
  inject: [cacheToken()],
  useFactory: (cache: Cache) => ({ onApplicationShutdown: () => cache.close() }),
}

/** Gives a Nest application one cache, which any module can inject, and closes it on shutdown. */
export class TiercacheModule {
  /** Creates the cache. Import it once, in the root module. The application starts even if a tier is down. */
  static forRoot(config: CacheConfig<any> = {}): DynamicModule {
    return TiercacheModule.forRootAsync({ useFactory: () => config })
  }

  /** `forRoot` with a config that depends on other providers. */
  static forRootAsync(options: TiercacheAsyncOptions): DynamicModule {
    const { imports = [], inject = [], useFactory } = Object(options) as TiercacheAsyncOptions
    if (typeof useFactory !== 'function') {
      throw new CacheError('INVALID_CONFIG', 'forRootAsync needs `useFactory`, a function that gives the config')
    }
    // A factory that forgot to return must not pass for the default config, which is memory alone.
    const create = async (...injected: unknown[]): Promise<Cache> => {
      const config = await useFactory(...injected)
      if (config === undefined) throw new CacheError('INVALID_CONFIG', '`useFactory` must return the config')
      return createCache(config)
    }
    return {
      module: TiercacheModule,
      global: true,
      imports,
      providers: [{ provide: cacheToken(), inject, useFactory: create }, closer],
      exports: [cacheToken()],
    }
  }

  /**
   * Declares namespaces, by name, for `@InjectCache(name)` in the importing module.
   *
   * @example TiercacheModule.forFeature({ product: { ttl: '1h' } })
   */
  static forFeature(namespaces: Record<string, NamespaceOptions<any>>): DynamicModule {
    if (typeof namespaces !== 'object' || namespaces === null || Array.isArray(namespaces)) {
      throw new CacheError(
        'INVALID_CONFIG',
        'forFeature takes options by namespace, such as { product: { ttl: "1h" } }',
      )
    }
    const providers = Object.entries(namespaces).map(([name, options]) => ({
      provide: cacheToken(name),
      inject: [cacheToken()],
      useFactory: (cache: Cache) => cache.namespace(name, options),
    }))
    return { module: TiercacheModule, providers, exports: providers.map(({ provide }) => provide) }
  }
}
