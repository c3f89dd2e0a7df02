import { RedisServer } from '../support/redis-server.js'
import { inOwnProcess } from './own-process.js'
import { printTable } from './table.js'

const CONTENDERS = ['tiercache', 'bentocache', 'cache-manager', 'layered-loader', 'async-cache-dedupe']
const QUESTIONS = [
  'Loads for one cold key, 8 × 500 callers',
  'Slow loads that stored a deleted value, of 10',
  'Uncached read with Redis frozen',
  'Loads for 2,000 ids that do not exist',
  'Rich types intact in another instance, of 7',
]

/** What each cache does under races and an outage. */
export async function behaviour() {
  const columns = await Promise.all(
    CONTENDERS.map(async (contender) => {
      const server = await RedisServer.start()
      const input = { contender, url: server.url, serverPid: server.process?.pid }
      return inOwnProcess('behaviour-cell.mjs', input).finally(() => server.stop())
    }),
  )
  printTable(
    ['', ...CONTENDERS],
    QUESTIONS.map((question, row) => [question, ...columns.map((column) => column[row].toLocaleString('en'))]),
  )
}
