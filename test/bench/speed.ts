import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { startServers } from './servers.js'
import { median, printTable, short } from './table.js'
import { SECTIONS } from './workloads.mjs'

export interface Settings {
  rounds: number
  seconds: number
  only?: string
}

/** Runs one of the benchmark's plain scripts in a fresh process, and gives the JSON that it prints. */
export async function inOwnProcess(script: string, input: unknown, ...flags: string[]) {
  const file = fileURLToPath(new URL(script, import.meta.url))
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, file, JSON.stringify(input)])
  // Some peers log their errors there too.
  return JSON.parse(stdout.trim().split('\n').at(-1) as string)
}

async function measure(workload, { rounds, seconds }: Settings) {
  const servers = await startServers(workload)
  const contenders: string[] = ['tiercache', ...workload.peers]
  const runs = new Map(contenders.map((name) => [name, [] as any[]]))
  try {
    // Interleaved, so that a noisy minute hurts everybody alike.
    for (let round = 0; round < rounds; round++) {
      for (const contender of contenders) {
        await servers.flush()
        runs
          .get(contender)
          ?.push(await inOwnProcess('cell.mjs', { workload, contender, seconds, ...servers.addresses }))
      }
    }
  } finally {
    await servers.stop()
  }
  const [ours, ...peers] = [...runs].map(([name, results]) => {
    const of = (field: string) => median(results.map((result) => result[field]))
    return { name, rate: of('rate'), p99: of('p99'), redisCpu: of('redisCpu') }
  })
  peers.sort((a, b) => b.rate - a.rate)
  console.error(`${workload.title}: ${[ours, ...peers].map(({ name, rate }) => `${name} ${short(rate)}`).join(', ')}`)
  return { workload, ours, peers, best: peers.at(0), ratio: ours.rate / peers[0]?.rate }
}

export type Row = Awaited<ReturnType<typeof measure>>

/** For rows that are compared with each other, so it is their rounds that are interleaved. */
async function sideBySide(workloads: unknown[], settings: Settings) {
  const runs = workloads.map((): Row[] => [])
  for (let round = 0; round < settings.rounds; round++) {
    for (const [index, workload] of workloads.entries())
      runs[index].push(await measure(workload, { ...settings, rounds: 1 }))
  }
  return runs.map((rows) => rows.find(({ ours }) => ours.rate === median(rows.map((row) => row.ours.rate))) as Row)
}

export async function speed(section: keyof typeof SECTIONS, settings: Settings) {
  const workloads = SECTIONS[section].filter(({ title }) => new RegExp(settings.only ?? '', 'i').test(title))
  const rows: Row[] = []
  if (section === 'ways') rows.push(...(await sideBySide(workloads, settings)))
  else for (const workload of workloads) rows.push(await measure(workload, settings))
  const pair = ({ ours, best }: Row, field: 'p99' | 'redisCpu') =>
    ours[field] === 0 ? '' : [ours, best].flatMap((side) => (side ? short(side[field]) : [])).join(' / ')

  if (section === 'floor') {
    const cells = ({ workload, ours, peers }: Row) => {
      const [floor, peer] = workload.peers.map((name) => peers.find((other) => other.name === name))
      const beside = ({ rate }) => `${short(rate)} (${(rate / peer.rate).toFixed(2)}×)`
      return [workload.title, `${peer.name} ${short(peer.rate)}`, beside(ours), beside(floor)]
    }
    printTable(['Workload', 'Peer, calls/s', 'tiercache', 'Floor'], rows.map(cells))
    return rows
  }
  if (section === 'ways') {
    printTable(
      ['Way in', 'Calls/s', 'Cost against the first', 'p99, µs'],
      rows.map((row) => [
        row.workload.title,
        short(row.ours.rate),
        `${(rows[0].ours.rate / row.ours.rate).toFixed(2)}×`,
        pair(row, 'p99'),
      ]),
    )
    return rows
  }
  const verdict = ({ workload: { target }, ratio }: Row) =>
    target ? `${target}×, ${ratio >= target ? 'met' : '**missed**'}` : ''
  const targets = section === 'targets'
  printTable(
    [
      'Workload',
      'tiercache, calls/s',
      'Fastest peer',
      'Ratio',
      ...(targets ? ['Target'] : []),
      'p99, µs (ours / peer)',
      'Redis CPU, µs a call',
    ],
    rows.map((row) => [
      row.workload.title,
      short(row.ours.rate),
      row.best ? `${row.best.name} ${short(row.best.rate)}` : '',
      row.best ? `${row.ratio.toFixed(2)}×` : '',
      ...(targets ? [verdict(row)] : []),
      pair(row, 'p99'),
      pair(row, 'redisCpu'),
    ]),
  )
  return rows
}
