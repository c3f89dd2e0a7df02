import { inOwnProcess } from './own-process.js'
import { median, printTable } from './table.js'

const cell = (input: object) =>
  inOwnProcess('footprint-cell.mjs', { churn: 1, eviction: 'lru', ...input }, '--expose-gc')

export async function footprint(rounds: number) {
  const overheads: (string | number)[][] = []
  const importTimes: number[] = []
  for (const entries of [10_000, 100_000, 1_000_000]) {
    const row = [entries.toLocaleString('en')]
    for (const more of [{}, { churn: 3 }, { churn: 3, eviction: 's3fifo' }]) {
      // The compiler's own garbage can move one run by 200 kB.
      const runs: number[] = []
      for (let round = 0; round < rounds; round++) {
        const { bytes, keyBytes, importTime } = await cell({ entries, ...more })
        runs.push((bytes - keyBytes) / entries)
        importTimes.push(importTime)
      }
      row.push(median(runs).toFixed(0))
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
  console.log(`Importing the package takes ${median(importTimes).toFixed(0)} ms.\n`)
}
