import { inspect } from 'node:util'
import { table, whole } from '../shared/terminal.js'
import type { Span } from './app.js'
import type { Defence, Scene } from './scenes.js'

/** What was counted in one run of a scene, over all processes. */
export interface Run {
  defence: Defence
  queries: Span[]
  latencies: number[]
}

/** Milliseconds in a column of the chart. */
export const COLUMN = 100
const HEIGHT = 3
const BARS = ' ▁▂▃▄▅▆▇█'

/** Queries a second in each column. */
function rates({ queries }: Run, columns: number) {
  const rates = Array.from({ length: columns }, () => 0)
  for (const { start } of queries) rates[Math.max(0, Math.floor(start / COLUMN))]! += 1000 / COLUMN
  return rates
}

function mostAtOnce({ queries }: Run) {
  const openAt = (time: number) => queries.filter(({ start, end }) => start <= time && time < end).length
  return Math.max(0, ...queries.map(({ start }) => openAt(start)))
}

function percentiles({ latencies }: Run) {
  const sorted = latencies.toSorted((a, b) => a - b)
  return [0.5, 0.99, 1].map((share) => sorted[Math.ceil(share * sorted.length) - 1]!.toFixed(2))
}

/** Rows of bars, top first. Rounded up, so that a single query shows. */
function bars(values: number[], top: number) {
  const eighths = values.map((value) => Math.ceil((value / top) * HEIGHT * 8))
  return Array.from({ length: HEIGHT }, (_, row) =>
    eighths.map((height) => BARS[Math.min(8, Math.max(0, height - (HEIGHT - 1 - row) * 8))]).join(''),
  )
}

function chart(names: string[], series: number[][]) {
  const top = Math.max(1, ...series.flat())
  const columns = series[0]!.length
  const margin = Math.max(...names.map((name) => name.length))
  const line = (label: string, rest: string) => `  ${label.padEnd(margin)} ${rest}`.trimEnd()
  return [
    line('', `Queries over time; full height is ${whole(top)} a second`),
    ...series.flatMap((values, index) => [
      ...bars(values, top).map((row, at) => line(at === HEIGHT - 1 ? names[index]! : '', `│${row}`)),
      line('', `└${'─'.repeat(columns)}`),
    ]),
    line('', ` 0${`${(columns * COLUMN) / 1000} s`.padStart(columns - 1)}`),
  ].join('\n')
}

export function introduce({ title, story, rate, duration, defences }: Scene) {
  const margin = Math.max(...defences.map(({ name }) => name.length))
  return [
    `\n${title}\n${'═'.repeat(title.length)}`,
    story,
    `Each run makes the same ${whole((rate * duration) / 1000)} requests in ${duration / 1000} s.\n`,
    ...defences.map(({ name, options }) => `  ${name.padEnd(margin)}  ${inspect(options, { breakLength: 100 })}`),
    '',
  ].join('\n')
}

export function report(scene: Scene, runs: Run[]) {
  const last = Math.max(scene.duration - 1, ...runs.flatMap(({ queries }) => queries.map(({ start }) => start)))
  const series = runs.map((run) => rates(run, Math.floor(last / COLUMN) + 1))
  const names = runs.map(({ defence }) => defence.name)
  const figures = runs.map((run, index) => [
    run.defence.name,
    ...[run.queries.length, Math.max(...series[index]!), mostAtOnce(run)].map(whole),
    ...percentiles(run),
  ])
  const head = ['defence', 'queries', 'peak/s', 'at once', 'p50 ms', 'p99 ms', 'max ms']
  return [table([head, ...figures]), chart(names, series), scene.price].join('\n\n')
}
