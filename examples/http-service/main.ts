// A product service. Run: npx tsx examples/http-service/main.ts
// Set PORT to choose the port. With REDIS_URL set, several of these share their entries and invalidations.
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { createCache } from 'tiercache'

interface Product {
  id: number
  name: string
}

// Stands in for a slow database.
const rows = new Map<number, Product>([[1, { id: 1, name: 'Kettle' }]])
const findProduct = (id: number): Promise<Product | null> => sleep(50, rows.get(id) ?? null)

const url = process.env.REDIS_URL
const cache = createCache({
  name: 'http-example',
  tiers: url ? [{ type: 'memory' }, { type: 'redis', url }] : [{ type: 'memory' }],
})
cache.on('error', (error) => console.error(error.code, error.message))
const products = cache.namespace<Product>('product', { ttl: '1m', staleWhileRevalidate: '10m' })

async function answer(request: IncomingMessage): Promise<[status: number, body: unknown]> {
  if (request.url === '/stats') return [200, cache.stats()]
  const id = Number(/^\/products\/(\d{1,9})$/.exec(request.url ?? '')?.[1])
  if (Number.isNaN(id)) return [404, { error: 'no such route' }]
  if (request.method === 'PUT') {
    // The row first, then the cache: the other order would let a read cache the old row again.
    rows.set(id, { id, name: await text(request) })
    return [200, await products.delete(id)]
  }
  const product = await products.getOrSet(id, () => findProduct(id))
  return product ? [200, product] : [404, { error: 'no such product' }]
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => {
    console.error(error)
    return [500, { error: 'internal error' }] as const
  })
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`)
})

server.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  console.log(`Try:\n  curl ${base}/products/1\n  curl -X PUT -d Teapot ${base}/products/1\n  curl ${base}/stats`)
})

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close(() => cache.close()))
