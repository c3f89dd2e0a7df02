// One process of the service: GET /products/:id, through memory, Redis and the database.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { type Cache, type CacheConfig, createCache } from 'tiercache'
import { type HttpCache, type HttpOptions, httpCache } from 'tiercache/http'
import type { Product, Queries } from '../shared/catalogue.js'
import { joinParent } from '../shared/processes.js'

let products: Cache<Product> | undefined
let pages: HttpCache<Product>

const server = createServer(async (request, response) => {
  const id = Number(/^\/products\/([1-9]\d{0,8})$/.exec(request.url ?? '')?.[1])
  if (Number.isNaN(id)) return response.writeHead(404).end()
  if (request.method !== 'GET' && request.method !== 'HEAD')
    return response.writeHead(405, { allow: 'GET, HEAD' }).end()
  try {
    response.setHeader('x-process', process.pid)
    await pages.send(request, response, id, () => db.product(id))
  } catch (error) {
    console.error(error)
    response.writeHead(500).end()
  }
})
// Longer than nginx keeps an idle connection, so that it never sends on one that is closing.
server.keepAliveTimeout = 65_000

const app = {
  async listen() {
    await once(server.listen(0, '127.0.0.1'), 'listening')
    return { port: (server.address() as AddressInfo).port, pid: process.pid }
  },
  /** Starts over with a new cache. */
  async open(config: CacheConfig<Product>, http: HttpOptions<Product>) {
    await products?.close()
    products = createCache<Product>(config)
    pages = httpCache(products, http)
    await products.ready()
  },
  /** Write the row, then invalidate. That reaches Redis and every process's memory, but not nginx. */
  async rename(id: number, name: string) {
    await db.rename(id, name)
    await products?.delete(id)
  },
  stats: () => products!.stats(),
}
const db = joinParent<Queries>(app)

export type App = typeof app
