import { randomInt } from 'node:crypto'
import { parseArgs } from 'node:util'
import { createCache } from '../../src/index.js'
import { clusterStage } from './cluster-stage.js'
import { passDistinctKeys } from './distinct-keys.js'
import { History } from './history.js'
import { sentinelStage } from './sentinel-stage.js'
import { singleStage } from './single-stage.js'

const USAGE = `npm run soak -- [options]

Runs until every target given is reached (a minute if none is), or until the first violation.

  --seconds N        run for this long
  --operations N     make this many calls, such as 1e7
  --faults N         inject this many faults
  --seed N           repeat a run's choices; its timing will differ
  --topology NAME    single (the default), cluster or sentinel
  --only A,B         inject only these faults
  --distinct-keys N  instead, show that memory is flat over this many keys (5e6 or more)`

const STAGES = { single: singleStage, cluster: clusterStage, sentinel: sentinelStage }
/** The largest bounded table, of 100,000 marks, is full after 3 million keys. */
const LEAST_KEYS = 5e6
const FLAT = 1.2

function refuse(reason: string): never {
  console.error(`${reason}\n\n${USAGE}`)
  process.exit(2)
}

function readArguments() {
  const names = ['seconds', 'operations', 'faults', 'seed', 'topology', 'only', 'distinct-keys']
  try {
    return parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: 'string' as const }])) }).values
  } catch (error) {
    return refuse((error as Error).message)
  }
}

const given = readArguments()

function count(name: string) {
  if (given[name] === undefined) return undefined
  const number = Number(given[name])
  return Number.isSafeInteger(number) && number >= 0 ? number : refuse(`--${name} takes a whole number`)
}

const show = (number: number) => number.toLocaleString('en')
const list = (counts: object) =>
  Object.entries(counts)
    .map(([name, number]) => `${name} ${show(number)}`)
    .join(', ')

async function weigh(keys: number) {
  if (keys < LEAST_KEYS) refuse(`--distinct-keys needs ${show(LEAST_KEYS)} or more, to fill every bounded table first`)
  const samples = await passDistinctKeys(keys, ({ keys, heap, redisKeys }) =>
    console.log(
      `${show(keys).padStart(12)} keys: ${heap.toFixed(1)} MiB in the process, ${show(redisKeys)} keys in Redis`,
    ),
  )
  const [full, ...later] = samples.filter((sample) => sample.keys >= LEAST_KEYS * 0.8)
  const most = Math.max(...later.map(({ heap }) => heap))
  const flat = most <= full.heap * FLAT
  console.log(
    `${flat ? 'Flat' : 'GROWING'}: ${full.heap.toFixed(1)} MiB at ${show(full.keys)} keys, at most ${most.toFixed(1)} after`,
  )
  return flat
}

async function soak() {
  const { topology = 'single', only } = given
  if (!Object.hasOwn(STAGES, topology)) refuse(`There is no topology called "${topology}"`)
  const [operations, faults, seed = randomInt(2 ** 31)] = ['operations', 'faults', 'seed'].map(count)
  console.log(`Seed ${seed}, topology ${topology}`)
  const totals = await History.run({
    createCache,
    startStage: STAGES[topology as keyof typeof STAGES],
    seed,
    seconds: count('seconds') ?? (operations || faults ? 0 : 60),
    operations,
    faults,
    only: only?.split(','),
    onProgress({ seconds, operations, faults }) {
      const heap = Math.round(process.memoryUsage().heapUsed / 2 ** 20)
      console.log(`${seconds} s: ${list({ operations, faults })}, heap ${heap} MiB`)
    },
  })
  const { hits, faultsByKind, errorEvents, longest, violations, ...counts } = totals
  for (const violation of violations) console.log(`\nVIOLATION ${violation}`)
  console.log(`\nSeed ${seed}: ${list({ ...counts, violations: violations.length })}`)
  console.log(`Answers: ${list(hits)}\nFaults: ${list(faultsByKind)}\nError events: ${list(errorEvents)}`)
  console.log(`Longest call in ms: ${list(longest)}`)
  return violations.length === 0
}

const keys = count('distinct-keys')
process.exitCode = (await (keys === undefined ? soak() : weigh(keys))) ? 0 : 1
