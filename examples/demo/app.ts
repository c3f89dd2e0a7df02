// One process of the shop. It reads through its own cache, and sends what that cannot answer to the database.
import { setTimeout as sleep } from 'node:timers/promises'
import { type Cache, type CacheConfig, createCache } from 'tiercache'
import { PRODUCTS, type Product, type Queries } from '../shared/catalogue.js'
import { joinParent } from '../shared/processes.js'
import { draws } from '../shared/random.js'
import type { Defence, Scene } from './scenes.js'

/** Milliseconds since the clock started. */
export interface Span {
  start: number
  end: number
}

const clock = () => performance.timeOrigin + performance.now()

let cache: Cache<unknown, null>
let scene: Scene
let errors: string[]

async function open(config: CacheConfig, next: Scene, { bloom, ...options }: Defence['options']) {
  scene = next
  errors = []
  cache = createCache({ ...config, ttl: scene.ttl, ...options, bloom: bloom && { ...bloom, keys: () => db.ids() } })
  cache.on('error', (error) => errors.push(error.message))
  await cache.ready()
}

async function warm() {
  if (scene.page === 'best-sellers') await cache.set('best-sellers', await db.bestSellers())
  if (scene.page === 'product') await cache.setMany((await db.firstProducts(scene.keys)).map((row) => [row.id, row]))
}

/** One request. Gives whether the answer is right. */
async function visit(draw: number, timed: <T>(query: Promise<T>) => Promise<T>) {
  if (scene.page === 'best-sellers') {
    return (await cache.getOrSet('best-sellers', () => timed(db.bestSellers())))?.length === 10
  }
  const exists = scene.page === 'product'
  const id = (exists ? 1 : PRODUCTS + 1) + Math.floor(draw * scene.keys)
  const product: Product | null = await cache.getOrSet(id, () => timed(db.product(id)))
  return exists ? product?.id === id : product === null
}

/** Makes this process's share of the requests on a timetable, whether or not earlier ones have been answered. */
async function play(zero: number, index: number, processes: number) {
  const queries: Promise<Span>[] = []
  const timed = <T>(query: Promise<T>) => {
    const start = clock() - zero
    const span = () => ({ start, end: clock() - zero })
    queries.push(query.then(span, span))
    return query
  }
  const requests: Promise<number>[] = []
  for (const [turn, draw] of draws(scene.page, (scene.rate * scene.duration) / 1000).entries()) {
    if (turn % processes !== index) continue
    const wait = zero + (turn * 1000) / scene.rate - clock()
    if (wait > 0) await sleep(wait)
    const start = clock()
    const answered = visit(draw, timed).then(
      (right) => right || errors.push('a request got a wrong answer'),
      (error: Error) => errors.push(error.message),
    )
    requests.push(answered.then(() => clock() - start))
  }
  return { latencies: await Promise.all(requests), queries: await Promise.all(queries), errors }
}

const app = { open, warm, play, clock, close: () => cache.close() }
const db = joinParent<Queries>(app)

export type App = typeof app
