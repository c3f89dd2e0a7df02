import { median, printTable, short } from './table.js'
import { type Entrant, type Figures, type Timing, takeTurns } from './turns.js'
import { SECTIONS } from './workloads.mjs'

export interface Settings extends Timing {
  rounds: number
  only?: string
}

/** Each entrant's medians over the rounds. */
async function measure(entrants: Entrant[], settings: Settings) {
  const runs: Figures[][] = []
  for (let round = 0; round < settings.rounds; round++) runs.push(await takeTurns(entrants, settings))
  return entrants.map(({ contender }, index) => {
    const of = (field: keyof Figures) => median(runs.map((run) => run[index][field]))
    return { name: contender, rate: of('rate'), p99: of('p99'), redisCpu: of('redisCpu') }
  })
}

function rowOf(workload, [ours, ...peers]: Awaited<ReturnType<typeof measure>>) {
  peers.sort((a, b) => b.rate - a.rate)
  console.error(`${workload.title}: ${[ours, ...peers].map(({ name, rate }) => `${name} ${short(rate)}`).join(', ')}`)
  return { workload, ours, peers, best: peers.at(0), ratio: ours.rate / peers[0]?.rate }
}

export type Row = ReturnType<typeof rowOf>

const entrantsOf = (workload): Entrant[] =>
  ['tiercache', ...workload.peers].map((contender) => ({ workload, contender }))

export async function speed(section: keyof typeof SECTIONS, settings: Settings) {
  const workloads = SECTIONS[section].filter(({ title }) => new RegExp(settings.only ?? '', 'i').test(title))
  const rows: Row[] = []
  if (section === 'ways') {
    // These rows are compared with each other, so it is they that take turns.
    const results = await measure(workloads.flatMap(entrantsOf), settings)
    rows.push(...results.map((ours, index) => rowOf(workloads[index], [ours])))
  } else for (const workload of workloads) rows.push(rowOf(workload, await measure(entrantsOf(workload), settings)))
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
