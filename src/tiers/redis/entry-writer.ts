import { now } from '../../runtime/clock.js'
import { writeDeflatedRecord, writeRecord } from '../../values/record.js'
import { goneAtIn } from '../decode.js'
import type { Change, Item } from '../store.js'
import type { ChangeJob } from './batcher.js'
import type { Argument } from './connection.js'
import type { Link } from './link.js'
import { Operation } from './operation.js'
import { Op } from './scripts/entries.js'

/**
 * Gives `next` an item's record and its time to live, where 0 is for ever. That is at once, unless the value is
 * compressed first. The record is empty if the item is not worth storing.
 */
export function encode(
  link: Link,
  id: string,
  item: Item | undefined,
  next: (ttl: string, record: Argument) => void,
): void {
  const { settings, topology, ledger } = link
  const time = now()
  const goneAt = item ? goneAtIn(item.entry, time, settings.maxTtl) : time
  if (item === undefined || goneAt <= time || !ledger.loaded) return next('0', '')
  const place = { id, goneAt, shift: topology.home.clock.earliestShift(time) }
  const ttl = goneAt === Infinity ? '0' : `${goneAt - time}`
  if (item.json.length <= settings.compressAbove) return next(ttl, writeRecord(item.entry, item.json, place))
  writeDeflatedRecord(item.entry, item.json, place).then(
    (record) => next(ttl, record),
    () => next('0', ''),
  )
}

/** Sets, deletes or expires an entry. `done` gets `false` if Redis was not reached. */
export function writeEntry(link: Link, id: string, change: Change, done: (reached: boolean) => void): void {
  const send = (op: ChangeJob['op'], args: Argument[], item?: Item): void => {
    const operation = new Operation(link, op, link.names.prefix + id, args, (result) => done(result !== undefined))
    operation.id = id
    operation.item = item
    operation.bytes = args[1]?.length ?? 0
    operation.send()
  }
  if (change === 'delete') send(Op.delete, [])
  else if (change === 'expire') send(Op.expire, [`${link.topology.home.clock.earliest()}`])
  else
    encode(link, id, change, (ttl, record) =>
      record === '' ? send(Op.delete, []) : send(Op.set, [ttl, record], change),
    )
}
