import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { PRODUCTS } from '../shared/catalogue.js'
import { percent, print, progress, runProgram, table, whole } from '../shared/terminal.js'
import { WEIGHT } from './nginx.js'
import { MEMORY_ENTRIES, PROCESSES, type Stack, startStack } from './stack.js'
import { CLIENTS, hasManyAddresses, METHODS, measure, POPULAR, popularIds, request } from './traffic.js'

const ENTRY = { ttl: '10m' }

async function compareBalancing(stack: Stack, ids: number[]) {
  const rows = [['method', 'memory hits', 'Redis hits', 'queries', 'requests per process, %']]
  for (const method of METHODS) {
    progress(`Balancing by ${method}…`)
    await stack.reset(ENTRY, { public: true })
    const { memory, redis, queries, perProcess } = await measure(stack, `/${method}`, ids)
    const shares = perProcess.map((count) => whole((100 * count) / ids.length).padStart(3)).join(' ')
    rows.push([method, percent(memory, ids.length), percent(redis, ids.length), whole(queries), shares])
  }
  print(`
1. Balancing, with nginx's cache off

${table(rows)}

"weights" gives the first process ${WEIGHT} shares. "url_hash" is consistent hashing on the URL: each product
goes to one process, so the memories hold different entries instead of the same popular ones.`)
  if (!hasManyAddresses) print('This system has one loopback address, so ip_hash sees a single client.')
}

async function showLevels(stack: Stack, ids: number[]) {
  progress('The whole stack…')
  await stack.reset(ENTRY, { public: true, maxAge: '1s' })
  const { edge, memory, redis, queries } = await measure(stack, '', ids)
  const levels = Object.entries({ nginx: edge, memory, Redis: redis, database: queries })
  print(`
2. The whole stack, with nginx's cache on (url_hash, maxAge '1s')

${table([['level', 'answered', 'share'], ...levels.map(([name, count]) => [name, whole(count), percent(count, ids.length)])])}

nginx takes the popular products, and asks again for each once its max-age has passed.`)
}

async function showInvalidation(stack: Stack) {
  progress('Changing a product…')
  await stack.reset(ENTRY, { public: true, maxAge: '2s' })
  const path = `/products/${PRODUCTS}`
  const first = await request(stack, path)
  await stack.rename(PRODUCTS, 'Renamed')
  const changedAt = performance.now()
  const direct = await request(stack, `/url_hash${path}`)
  const atOnce = await request(stack, path)
  while ((await request(stack, path)).product?.name !== 'Renamed') {
    if (performance.now() - changedAt > 30_000) throw new Error('nginx kept the old product far past its max-age')
    await sleep(50)
  }
  print(`
3. An invalidation does not reach the edge; maxAge bounds the wait

  With ttl '${ENTRY.ttl}' and maxAge '2s', Cache-Control is: ${first.headers['cache-control']}
  After renaming a product and deleting its entry, Node says "${direct.product?.name}" and nginx "${atOnce.product?.name}".
  nginx had the new name ${((performance.now() - changedAt) / 1000).toFixed(1)} s later. It counts in whole seconds, which adds up to one.`)
}

await runProgram(async (defer) => {
  const { requests = '5000' } = parseArgs({ options: { requests: { type: 'string' } } }).values
  if (!/^[1-9]\d{0,5}$/.test(requests)) throw new Error('--requests takes a whole number from 1 to 999999')
  const ids = popularIds(Number(requests))
  print(`nginx → ${PROCESSES} Node processes (${MEMORY_ENTRIES} entries of memory each) → Redis → PGlite

Each run starts cold and makes the same ${whole(ids.length)} requests, from ${CLIENTS} clients,
for ${whole(POPULAR)} products of which a few are popular (Zipf).`)
  progress('Starting the servers…')
  const stack = await startStack(defer)
  await compareBalancing(stack, ids)
  await showLevels(stack, ids)
  await showInvalidation(stack)
})
