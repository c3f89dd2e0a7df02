import { inOwnProcess } from './own-process.js'
import { median, printTable } from './table.js'

const run = (input: object, ...flags: string[]) =>
  inOwnProcess('footprint-cell.mjs', { churn: 1, eviction: 'lru', ...input }, '--expose-gc', ...flags)
// V8's background threads can move a reading by 200 kB. Without them it repeats.
const cell = (input: object) => run(input, '--single-threaded')

export async function footprint(rounds: number) {
  const overheads: (string | number)[][] = []
  for (const entries of [10_000, 100_000, 1_000_000]) {
    const row = [entries.toLocaleString('en')]
    for (const more of [{}, { churn: 3 }, { churn: 3, eviction: 's3fifo' }]) {
      const { bytes, keyBytes } = await cell({ entries, ...more })
      row.push(((bytes - keyBytes) / entries).toFixed(0))
    }
    overheads.push(row)
  }
  printTable(['Entries', 'Bytes an entry, just filled', 'After turning over twice', 'The same, s3fifo'], overheads)

  const estimates: string[][] = []
  const sizes = { '10 B': 50_000, '300 B': 50_000, dates: 50_000, shapes: 50_000, '10 kB': 2000, '1 MB': 20 }
  for (const [value, entries] of Object.entries(sizes)) {
    const { bytes, estimate } = await cell({ value, entries, churn: 2 })
    estimates.push([
      value,
      (bytes / 2 ** 20).toFixed(1),
      (estimate / 2 ** 20).toFixed(1),
      `${((estimate / bytes - 1) * 100).toFixed(0)}%`,
    ])
  }
  printTable(['Values', 'Heap held, MiB', 'Estimate, MiB', 'Error'], estimates)

  const importTimes: number[] = []
  for (let round = 0; round < rounds; round++) importTimes.push((await run({ entries: 1 })).importTime)
  console.log(`Importing the package takes ${median(importTimes).toFixed(0)} ms.\n`)
}
