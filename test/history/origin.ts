import type { Checker, Value } from './checker.js'
import type { Random } from './random.js'

export const GROUPS = 40

export interface Row {
  readonly key: number
  readonly id: string
  version: number
  exists: boolean
  /** The tick at which it came to exist, or a `set` of its absence ended; 0 if it has always existed. */
  absentUntil: number
  /** Calls that are setting it to `null`, and may land after later writes of other nodes. */
  settingAbsent: number
}

export interface TableSpec {
  /** Of its namespace. A slash nests. */
  path: string
  /** `computed` tags depend on the row's version, so only the loaded value shows them. */
  tags?: 'static' | 'computed'
  stale?: boolean
  /** Rows come and go. */
  sparse?: boolean
  bloom?: boolean
  singleflight?: 'process' | false
}

/** One table of the versioned origin, cached in a namespace of its own. */
export class Table {
  readonly rows: Row[]
  private readonly spaces: string[]

  constructor(
    readonly spec: TableSpec,
    size: number,
    private readonly checker: Checker,
  ) {
    this.rows = Array.from({ length: size }, (_, key) => ({
      key,
      id: `${spec.path}:${key}`,
      version: 0,
      exists: !spec.sparse || key % 2 === 0,
      absentUntil: 0,
      settingAbsent: 0,
    }))
    this.spaces = ['/', ...spec.path.split('/').map((_, at, parts) => `/${parts.slice(0, at + 1).join('/')}`)]
  }

  /** Hot rows meet races; cold ones keep a wrong value long enough for it to be seen. */
  pick(random: Random, skew: number) {
    return this.rows[Math.floor(random.next() ** skew * this.rows.length)]
  }

  tagOf(row: Row) {
    return this.spec.tags === 'static' ? `fixed${row.key % GROUPS}` : `group${(row.key + row.version) % GROUPS}`
  }

  update(row: Row, random: Random) {
    row.version++
    if (!row.exists) row.absentUntil = this.checker.tick()
    row.exists = !row.exists || !this.spec.sparse || random.chance(0.4)
  }

  read(row: Row, node: number, born: number): Value | null {
    if (!row.exists) return null
    const marks = this.spec.tags ? [this.tagOf(row), ...this.spaces] : this.spaces
    return { id: row.id, version: row.version, marks, node, born, loaded: 0 }
  }

  /** Scans a snapshot slowly, so that rows are written behind it. */
  async *keys() {
    for (const [index, { key }] of this.rows.filter((row) => row.exists).entries()) {
      if (index % 50 === 0) await new Promise((resolve) => setTimeout(resolve, 10))
      yield key
    }
  }
}

export const TABLES: TableSpec[] = [
  { path: 'plain' },
  { path: 'plain/nested', singleflight: 'process' },
  { path: 'static', tags: 'static' },
  { path: 'computed', tags: 'computed' },
  { path: 'stale', tags: 'computed', stale: true },
  { path: 'sparse', sparse: true, singleflight: false },
  { path: 'filtered', sparse: true, bloom: true },
]
