// TypeORM entities that keep their classes in the cache, on an embedded PostgreSQL. Run: npx tsx examples/orm/main.ts
// With REDIS_URL set, Redis is the only tier, so every hit is rebuilt from bytes.
import { createCache } from 'tiercache'
import { DataSource } from 'typeorm'
import { PGliteDriver } from 'typeorm-pglite'
import { entities, Line, Order } from './entities.js'

const db = new DataSource({ type: 'postgres', driver: new PGliteDriver().driver, entities, synchronize: true })
await db.initialize()
const repository = db.getRepository(Order)
const { id } = await repository.save({ placedAt: new Date('2024-05-01'), lines: [{ price: 4, quantity: 3 }] })

const url = process.env.REDIS_URL
const cache = createCache({
  name: 'orm-example',
  tiers: [url ? { type: 'redis', url, timeout: '5s' } : { type: 'memory' }],
  // Every class that a value may contain. The names are what is stored, so they survive minifying.
  classes: { Order, Line },
})
const orders = cache.namespace<Order>('order')
// The database is new on every run, and Redis may not be.
await orders.clear()

const findOrder = orders.wrap((id: number) => repository.findOneOrFail({ where: { id }, relations: { lines: true } }), {
  key: (id) => id,
})

async function show(title: string): Promise<Order> {
  const order = await findOrder(id)
  const facts = `${order.constructor.name} of ${order.placedAt.getUTCFullYear()}, total ${order.total()}`
  console.log(`${title}: ${facts}; loads: ${orders.stats().loads}`)
  return order
}

await show('from the database')
const order = await show('from the cache')

// A hit is the caller's own copy, so it can be changed and saved like any entity.
order.lines.push(Object.assign(new Line(), { price: 10, quantity: 1 }))
await show('changed, not saved')
await repository.save(order)
await orders.delete(id)
await show('saved')

await cache.close()
await db.destroy()
