import { createCache } from '../../dist/index.js'
import { RedisServer } from '../support/redis-server.js'
import { printTable, short } from './table.js'
import { seededRandom, VALUES } from './values.mjs'

/** Rows with a random part, since the benchmark's usual ones would compress better than real data does. */
function valueOf(rows: number) {
  const random = seededRandom()
  const noise = () => Array.from({ length: 8 }, () => random().toString(36).slice(2, 10)).join(' ')
  return Array.from({ length: rows }, (_, id) => ({ ...VALUES['300 B'](id), description: noise() }))
}

async function rate(seconds: number, call: (key: number) => Promise<unknown>) {
  const end = performance.now() + seconds * 1000
  let calls = 0
  const caller = async (key: number) => {
    for (; performance.now() < end; calls++) await call(key)
  }
  await Promise.all([0, 1, 2, 3].map(caller))
  return short(calls / seconds)
}

/** What `compressAbove` costs and saves, by size. */
export async function compression(seconds: number) {
  const server = await RedisServer.start()
  const table: string[][] = []
  for (const rows of [4, 16, 64, 256, 1024, 4096]) {
    const value = valueOf(rows)
    const sides: string[][] = []
    for (const compressAbove of [false, 1] as const) {
      const cache = createCache({ name: 'bench', tiers: [{ type: 'redis', url: server.url, compressAbove }] })
      await cache.ready()
      const rates = [await rate(seconds, (key) => cache.set(key, value)), await rate(seconds, (key) => cache.get(key))]
      sides.push([short(await server.admin.strlen('bench:/:0')), ...rates])
      await cache.close()
    }
    table.push(sides[0].map((plain, column) => `${plain} / ${sides[1][column]}`))
  }
  await server.stop()
  printTable(['Bytes in Redis (plain / compressed)', '`set`, calls/s', '`get`, calls/s'], table)
}
