import { once } from 'node:events'
import { createReadStream } from 'node:fs'
import { PassThrough, pipeline, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'

const GZIP = Buffer.from([0x1f, 0x8b])
/** Far above any key. It keeps a file without line ends from being gathered in memory. */
const LONGEST_LINE = 2 ** 20

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  EACCES: 'permission denied',
  Z_BUF_ERROR: 'the gzip data is cut short',
  Z_DATA_ERROR: 'the gzip data is corrupt',
}

async function textOf(path: string): Promise<Readable> {
  const bytes = createReadStream(path)
  // Peeked at, not read twice, so that the trace may be a pipe.
  await once(bytes, 'readable')
  const first: Buffer | null = bytes.read()
  if (first === null) return bytes
  bytes.unshift(first)
  // A failure reaches the reader through the last stream.
  const unpacked = GZIP.equals(first.subarray(0, 2)) ? createGunzip() : new PassThrough()
  return pipeline(bytes, unpacked, () => {}).setEncoding('utf8')
}

/** The keys of a trace, plain or gzipped, as they are read. Space around a key and blank lines are dropped. */
export async function* keysIn(path: string): AsyncGenerator<string> {
  let rest = ''
  try {
    for await (const chunk of await textOf(path)) {
      if (chunk.includes('\0') || rest.length > LONGEST_LINE)
        throw new Error('it is not UTF-8 text with one key a line')
      const lines = (rest + chunk).split(/[\r\n]/)
      rest = lines.pop()!
      yield* lines.map((line) => line.trim()).filter(Boolean)
    }
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException
    throw new Error(`Cannot read the trace ${path}: ${REASONS[code] ?? message}`)
  }
  if (rest.trim()) yield rest.trim()
}
