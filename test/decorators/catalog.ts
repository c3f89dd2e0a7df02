// The compiler's options decide what a decorator becomes, so the tests compile this file once for each mode.
import { type Cache, cached, cacheEvict, cachePut } from 'tiercache'

/** Keeps a route on the method's function, as NestJS does. */
function Route(path: string): any {
  return (target: object, _: unknown, descriptor?: PropertyDescriptor) =>
    Reflect.defineMetadata('path', path, descriptor?.value ?? target)
}

export function defineCatalog(cache: Cache<any>, origin: (argument: unknown) => any) {
  class Catalog {
    constructor(
      readonly tenant = 'a',
      readonly injected?: Cache<any>,
    ) {}

    @cached(cache, { key: (id: number) => id, when: (id: number) => id > 0, ttl: '2s', jitter: 0, tags: ['catalog'] })
    async find(id: number, _verbose?: boolean) {
      return origin(id)
    }

    @cached((self) => self.injected, {
      key(this: Catalog, id: number) {
        return `${this.tenant}:${id}`
      },
    })
    async findMine(id: number) {
      return `${this.tenant}:${await origin(id)}`
    }

    @cached(cache, { key: () => 'count' })
    static async count() {
      return origin(this.name)
    }

    @cachePut(cache, {
      key: (row: { id: number }) => row.id,
      when: (row: { id: number }) => row.id !== 0,
      tags: ['put'],
    })
    async save(row: { id: number }) {
      return origin(row)
    }

    @cacheEvict(cache, { key: (row: { id: number | number[] }) => row.id, when: (row) => row.id !== 0 })
    async update(row: { id: number | number[] }) {
      return origin(row)
    }

    @cacheEvict(cache, { key: () => 'count', tags: (tag: string) => [tag] })
    async retag(tag: string) {
      return origin(tag)
    }

    @cacheEvict(cache, { all: true })
    @cacheEvict((self) => self.injected, { tags: ['catalog'] })
    async reset() {}

    @Route('/above')
    @cached(cache, { key: () => 'above' })
    async above() {}

    @cacheEvict(cache, { all: true })
    @cachePut(cache, { key: () => 'below' })
    @cached(cache, { key: () => 'below' })
    @Route('/below')
    async below() {}
  }
  return Catalog
}

export function decorateGetter(cache: Cache<any>) {
  class Misuse {
    @(cached(cache, { key: () => 1 }) as any)
    get total() {
      return Promise.resolve(1)
    }
  }
  return Misuse
}
