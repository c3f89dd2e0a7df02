import type { Change } from '../store.js'
import type { Link } from './link.js'
import { NO_ARGUMENTS, Operation } from './operation.js'
import { Parcel } from './parcel.js'
import { Op } from './scripts/entries.js'

/** Sets, deletes or expires an entry. `done` gets `false` if Redis was not reached. */
export function writeEntry(link: Link, id: string, change: Change, done: (reached: boolean) => void): void {
  const op = typeof change === 'string' ? Op[change] : Op.set
  const args = change === 'expire' ? [`${link.topology.home.clock.earliest()}`] : NO_ARGUMENTS
  const operation = new Operation(link, op, link.names.prefix + id, args, (result) => done(result !== undefined))
  operation.id = id
  if (typeof change === 'string') operation.send()
  else operation.carry(new Parcel(id, change))
}
