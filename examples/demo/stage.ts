import { openCatalogue, PRODUCTS } from '../shared/catalogue.js'
import { type Remote, startProcess } from '../shared/processes.js'
import { type Defer, print, progress, whole } from '../shared/terminal.js'
import type { App } from './app.js'
import { COLUMN, introduce, type Run, report } from './report.js'
import type { Defence, Scene } from './scenes.js'
import type { Tiers } from './tiers.js'

const PROCESSES_WITH_REDIS = 3

async function run(apps: Remote<App>[], tiers: Tiers, scene: Scene, defence: Defence): Promise<Run> {
  const config = tiers.config()
  await Promise.all(apps.map((app) => app.open(config, scene, defence.options)))
  await apps[0]!.warm()
  const zero = await apps[0]!.clock()
  const parts = await Promise.all(apps.map((app, index) => app.play(zero, index, apps.length)))
  await Promise.all(apps.map((app) => app.close()))
  const [error] = parts.flatMap(({ errors }) => errors)
  if (error) throw new Error(`The run "${defence.name}" failed, so its figures would mislead: ${error}`)
  return {
    defence,
    queries: parts.flatMap(({ queries }) => queries),
    latencies: parts.flatMap(({ latencies }) => latencies),
  }
}

/** Plays each scene once for each of its defences, and prints what was counted. */
export async function stage(scenes: Scene[], tiers: Tiers, defer: Defer) {
  const processes = tiers.prefix ? PROCESSES_WITH_REDIS : 1
  print(`tiercache demo: a shop of ${whole(PRODUCTS)} products on PGlite (embedded PostgreSQL, one query at a time)

  ${tiers.prefix ? `${processes} processes, each with memory → Redis` : '1 process with memory'} → database

  queries   sent to the database during the run; filling the cache beforehand is not counted
  peak/s    queries a second in the busiest ${COLUMN} ms
  at once   the most queries sent and not yet answered
  ms        how long requests took: the median, the 99th percentile and the slowest`)

  progress('Starting the database…')
  const { queries, close } = await openCatalogue()
  defer(close)
  const apps = Array.from({ length: processes }, () => {
    const { call, stop } = startProcess<App>(new URL('app.ts', import.meta.url), queries)
    defer(stop)
    return call
  })

  // Unreported: otherwise the first run, which has its defences off, would pay for the cold start.
  progress('Warming up…')
  await run(apps, tiers, { ...scenes[0]!, ttl: 100, duration: scenes[0]!.duration / 4 }, scenes[0]!.defences[0]!)

  const total = scenes.flatMap(({ defences }) => defences).length
  let begun = 0
  for (const scene of scenes) {
    print(introduce(scene))
    const runs: Run[] = []
    for (const defence of scene.defences) {
      progress(`Run ${++begun} of ${total}: ${defence.name}…`)
      runs.push(await run(apps, tiers, scene, defence))
    }
    print(report(scene, runs))
  }
  print(`
Done in ${whole(process.uptime())} s. These figures were measured just now, and vary with the machine and its load.
Jitter (0.1), singleflight and cached absence are on by default; the other defences are options.
`)
  if (!tiers.prefix) print('  REDIS_URL=redis://localhost:6379 npm run demo   adds Redis and more processes')
  print('  npm run demo -- FILE                            replays your own trace, one key a line')
}
