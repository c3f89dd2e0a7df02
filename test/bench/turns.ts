import { fork } from 'node:child_process'
import { once } from 'node:events'
import { startServers } from './servers.js'

/** Milliseconds. A shared machine's speed changes from second to second, so turns are much shorter than that. */
const TURN = 100

export interface Entrant {
  workload: any
  contender: string
  /** The cell of another checkout, to compare two builds. */
  script?: URL
}

/** In seconds, for each entrant. */
export interface Timing {
  seconds: number
  warmUp: number
}

export interface Figures {
  rate: number
  p99: number
  redisCpu: number
}

/** Starts a cell, with servers of its own, and waits until it has filled its cache. */
async function startCell({ workload, contender, script = new URL('cell.mjs', import.meta.url) }: Entrant) {
  const servers = await startServers(workload)
  const child = fork(script, [JSON.stringify({ workload, contender, ...servers.addresses })], { execArgv: [] })
  const exit = once(child, 'exit')
  const answer = async () => {
    const [figures] = await Promise.race([once(child, 'message'), exit.then(() => [])])
    if (figures) return figures as Figures
    await servers.stop()
    throw new Error(`${contender} failed on "${workload.title}"`)
  }
  await answer()
  return {
    ask(step: 'run' | 'begin' | 'report', argument?: number) {
      child.send([step, argument])
      return answer()
    },
    async stop() {
      child.kill()
      await exit
      await servers.stop()
    },
  }
}

/** One round: fresh processes warm up, then run one at a time in short turns, until each has had `seconds`. */
export async function takeTurns(entrants: Entrant[], { seconds, warmUp }: Timing) {
  const cells: Awaited<ReturnType<typeof startCell>>[] = []
  try {
    for (const entrant of entrants) cells.push(await startCell(entrant))
    for (const cell of cells) await cell.ask('run', warmUp * 1000)
    for (const cell of cells) await cell.ask('begin')
    for (let turn = 0; turn < (seconds * 1000) / TURN; turn++) for (const cell of cells) await cell.ask('run', TURN)
    return await Promise.all(cells.map((cell) => cell.ask('report')))
  } finally {
    await Promise.all(cells.map((cell) => cell.stop()))
  }
}
