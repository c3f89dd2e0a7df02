import { once } from 'node:events'
import { Agent, get, type IncomingMessage, type RequestOptions } from 'node:http'
import { createServer } from 'node:net'
import { text } from 'node:stream/consumers'
import type { CacheStats } from 'tiercache'
import type { Product } from '../shared/catalogue.js'
import { draws } from '../shared/random.js'
import type { Stack } from './stack.js'

/** The upstreams of nginx.conf. */
export const METHODS = ['round_robin', 'weights', 'least_conn', 'ip_hash', 'url_hash'] as const
export const CLIENTS = 32
export const POPULAR = 2000

export async function request({ port }: Stack, path: string, options: RequestOptions = {}) {
  const sent = get({ host: '127.0.0.1', port, path, ...options })
  const [response] = (await once(sent, 'response')) as [IncomingMessage]
  const body = await text(response)
  const product = response.statusCode === 200 && body ? (JSON.parse(body) as Product) : undefined
  return { status: response.statusCode, headers: response.headers, product }
}

/** Product ids by Zipf's law: the n-th is asked for 1/n as often as the first. */
export function popularIds(count: number) {
  let total = 0
  const cumulative = Array.from({ length: POPULAR }, (_, index) => (total += 1 / (index + 1)))
  return draws('products', count).map((draw) => 1 + cumulative.findIndex((sum) => sum > draw * total))
}

/** Linux has all of 127.0.0.0/8; macOS has only 127.0.0.1. */
export const hasManyAddresses = await new Promise<boolean>((resolve) => {
  const server = createServer().on('error', () => resolve(false))
  server.listen(0, '127.0.1.1', () => server.close(() => resolve(true)))
})

/** Asks for each id under `prefix`, from all clients at once, and counts which level answered. */
export async function measure(stack: Stack, prefix: string, ids: number[]) {
  const agent = new Agent({ keepAlive: true })
  let edge = 0
  const client = async (_: unknown, index: number) => {
    // ip_hash reads only the first three octets, so those have to differ.
    const localAddress = hasManyAddresses ? `127.0.${index + 1}.1` : undefined
    for (const id of ids.filter((_, turn) => turn % CLIENTS === index)) {
      const { status, headers, product } = await request(stack, `${prefix}/products/${id}`, { agent, localAddress })
      if (product?.id !== id) throw new Error(`Product ${id} got a wrong answer, with status ${status}`)
      if (headers['x-edge'] === 'HIT') edge++
    }
  }
  await Promise.all(Array.from({ length: CLIENTS }, client)).finally(() => agent.destroy())

  const stats = await stack.stats()
  const sum = (count: (stats: CacheStats) => number) => stats.reduce((total, one) => total + count(one), 0)
  return {
    edge,
    memory: sum(({ tiers }) => tiers.memory!.hits),
    redis: sum(({ tiers }) => tiers.redis!.hits),
    queries: sum(({ loads }) => loads),
    perProcess: stats.map(({ tiers }) => tiers.memory!.hits + tiers.memory!.misses),
  }
}
