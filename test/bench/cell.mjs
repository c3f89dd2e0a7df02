// One contender on one workload, in a process of its own. `turns.ts` starts it, and tells it when to run.
import { deepStrictEqual, equal } from 'node:assert'
import { Redis } from 'ioredis'
import { seededRandom, VALUES, zipf } from './values.mjs'

const { workload, contender, url, servers } = JSON.parse(process.argv[2])
const { op, callers } = workload
const BATCH = 100
const ORDER_LENGTH = 2 ** (workload.keys > 10_000 ? 20 : 16)
const LAST = ORDER_LENGTH - 1
const SAMPLE_EVERY = workload.value === '1 MB' || op === 'batch' ? 1 : 32

const random = seededRandom()
const keyOf = workload.numbers ? (id) => id : (id) => `product:${id}`
const keys = JSON.parse(JSON.stringify(Array.from({ length: workload.keys }, (_, id) => keyOf(id))))
const rows = keys.map((_, id) => VALUES[workload.value](id))
const draw = op === 'mixed' ? zipf(keys.length, random) : () => Math.floor(random() * keys.length)
// Callers that are under way together ask for different keys, so nobody gains by merging calls.
const order = Uint32Array.from({ length: ORDER_LENGTH }, (_, at) =>
  callers > 1 && op !== 'mixed' ? (at * 7919) % keys.length : draw(),
)

let loads = 0
async function origin(key) {
  loads++
  return rows[(workload.numbers ? key : Number(key.slice(8))) % rows.length]
}

const { default: open } = await import(`./contenders/${contender}.mjs`)
const memory = workload.tiers === 'memory' || workload.tiers === 'both' ? (workload.memory ?? keys.length) : 0
const cache = await open({ workload, memory, url, cluster: workload.cluster, origin, keys })

function check(value, id) {
  if (value.id !== id) throw new Error(`asked for row ${id}, and got ${JSON.stringify(value)}`)
}

const batchAt = (at) => {
  const first = order[at & LAST] % (keys.length - BATCH)
  return keys.slice(first, first + BATCH)
}
const isWrite = (at) => op === 'write' || (op === 'mixed' && at % 50 === 0)
const read = (at) => cache.read(keys[order[at & LAST]])
const write = (at) => cache.write(keys[order[at & LAST]], rows[order[at & LAST]])
const readNew = (at) => cache.read(keyOf(keys.length + at))
const call = {
  hit: read,
  write,
  mixed: (at) => (isWrite(at) ? write(at) : read(at)),
  miss: readNew,
  refused: readNew,
  batch: (at) => cache.readMany(batchAt(at)),
}[op]
const verify = {
  hit: (value, at) => check(value, order[at & LAST]),
  write: () => {},
  mixed: (value, at) => isWrite(at) || check(value, order[at & LAST]),
  miss: (value, at) => check(value, at % rows.length),
  refused: (value, at) => value === null || check(value, at % rows.length),
  batch: (values, at) => {
    equal(values.length, BATCH)
    values.forEach((value, index) => check(value, (order[at & LAST] % (keys.length - BATCH)) + index))
  },
}[op]

let next = 0
const latencies = []
let deadline = 0
let turnAt = 0
// All callers stop together. If each waited for a timed call of its own, a turn would end with a long run of few callers.
let running = false

async function caller() {
  while (running) {
    const at = next++
    if (at % SAMPLE_EVERY !== 0) {
      verify(await call(at), at)
      continue
    }
    const startedAt = performance.now()
    verify(await call(at), at)
    const endedAt = performance.now()
    if (latencies.length < 200_000) latencies.push(endedAt - startedAt)
    if (endedAt > deadline) running = false
    if (endedAt < turnAt) continue
    // Memory hits never leave the microtask queue, and a real service does.
    turnAt = endedAt + 10
    await new Promise(setImmediate)
  }
}

const admins = servers.map((server) => new Redis(server))
async function redisCpu() {
  const infos = await Promise.all(admins.map((admin) => admin.info('cpu')))
  return [...infos.join().matchAll(/^used_cpu_(?:sys|user):([\d.]+)/gm)].reduce(
    (sum, [, time]) => sum + Number(time),
    0,
  )
}

if (op === 'hit' || op === 'batch' || op === 'mixed') {
  for (let first = 0; first < keys.length; first += 50) {
    await Promise.all(
      keys.slice(first, first + 50).map((key, index) => (cache.fill ?? cache.read)(key, rows[first + index])),
    )
  }
  // Peers flatten Dates and classes, so only what JSON keeps is compared.
  deepStrictEqual(JSON.parse(JSON.stringify(await cache.read(keys[1]))), JSON.parse(JSON.stringify(rows[1])))
}

let elapsed = 0
let start

async function counters() {
  return { calls: next, loads, redisCpu: (await redisCpu()) * 1e6 }
}

const STEPS = {
  async run(milliseconds) {
    const startedAt = performance.now()
    deadline = startedAt + milliseconds
    running = true
    await Promise.all(Array.from({ length: callers }, caller))
    elapsed += performance.now() - startedAt
  },
  async begin() {
    elapsed = latencies.length = 0
    start = await counters()
  },
  async report() {
    const end = await counters()
    const since = (name) => end[name] - start[name]
    const calls = since('calls')
    if (op === 'miss') equal(since('loads'), calls, 'every miss loads once')
    else if (op !== 'refused') equal(since('loads'), 0, 'nothing is loaded')
    latencies.sort((a, b) => a - b)
    return {
      rate: (calls / elapsed) * 1000,
      p99: latencies[Math.floor(latencies.length * 0.99)] * 1000,
      redisCpu: since('redisCpu') / calls,
    }
  },
}

process.on('message', async ([step, argument]) => process.send((await STEPS[step](argument)) ?? {}))
process.on('disconnect', () => process.exit())
process.send({})
