// One contender under races and an outage, as eight instances with their own connections: node behaviour-cell.mjs '<JSON>'
import { setTimeout as sleep } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'

const { contender, url, serverPid } = JSON.parse(process.argv[2])
const PATIENCE = 15_000
const RICH = [new Date(0), Buffer.from('x'), new Map([[1, 2]]), new Set([1]), 1n, Number.NaN, new Float64Array([0.5])]

// As many as the filter is sized for.
const keys = Array.from({ length: 1_000_000 }, (_, id) => `real${id}`)

let loads = 0
let answer
function origin(key) {
  loads++
  return answer(key)
}

const { default: open } = await import(`./contenders/${contender}.mjs`)
const instance = (more) => open({ workload: { callers: 64, faulty: true, ...more }, memory: 10_000, url, origin, keys })
const caches = await Promise.all(Array.from({ length: 8 }, () => instance()))
const [a, b] = caches
await sleep(300)

async function loadsOf(work) {
  loads = 0
  await work()
  return loads
}

answer = () => sleep(100, { id: 1 })
const coldKey = await loadsOf(() =>
  Promise.all(caches.flatMap((cache) => Array.from({ length: 500 }, () => cache.read('cold')))),
)

let staleFills = 0
for (let round = 0; round < 10; round++) {
  const key = `race${round}`
  answer = () => sleep(100, { version: 1 })
  const slow = a.read(key)
  await sleep(30)
  answer = async () => ({ version: 2 })
  await b.remove(key)
  await slow
  await sleep(30)
  if ((await b.read(key)).version === 1) staleFills++
}

let intact = 0
for (const [index, field] of RICH.entries()) {
  answer = async () => ({ field })
  const survives = async () => {
    await a.read(`rich${index}`)
    answer = async () => ({})
    return isDeepStrictEqual((await b.read(`rich${index}`)).field, field)
  }
  if (await survives().catch(() => false)) intact++
}

// Only tiercache has a filter to turn on.
const filtered = await instance({ bloom: true })
answer = async () => null
const absent = await loadsOf(async () => {
  for (let id = 0; id < 2000; id++) await filtered.read(`absent${id}`)
})

answer = async () => ({ id: 1 })
await sleep(300)
process.kill(serverPid, 'SIGSTOP')
const startedAt = performance.now()
const answered = await Promise.race([a.read(keys[0]).then(() => true), sleep(PATIENCE, false)])
const frozen = answered ? `${Math.round(performance.now() - startedAt)} ms` : `over ${PATIENCE / 1000} s`

console.log(JSON.stringify([coldKey, staleFills, frozen, absent, intact]))
process.exit()
