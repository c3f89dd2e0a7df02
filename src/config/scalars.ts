import bytes from 'bytes'
import ms from 'ms'
import * as z from 'zod'

/** Why a value was refused, and the fix. */
export class Refusal {
  constructor(readonly reason: string) {}
}

/** A schema from a function that reads one value as people type it. */
export function scalar<T>(read: (input: unknown) => T | Refusal): z.ZodType<T> {
  return z.unknown().transform((input, context) => {
    const result = read(input)
    if (!(result instanceof Refusal)) return result
    context.issues.push({ code: 'custom', message: result.reason, input })
    return z.NEVER
  })
}

const DIGITS = /^(\d+(\.\d+)?|\.\d+)$/

function word(input: unknown): unknown {
  return typeof input === 'string' ? input.trim().toLowerCase().replace(/\s+/g, ' ') : input
}

/** Whole milliseconds; `Infinity` for ever. */
export function readDuration(input: unknown): number | Refusal {
  const text = word(input)
  if (text === 'forever') return Infinity
  if (typeof text === 'string' && DIGITS.test(text)) {
    return new Refusal(`digits alone are ambiguous: write "${text}s", "${text}ms" or the number ${text}`)
  }
  if (typeof input === 'string' && /\d\s*M\s*$/.test(input)) {
    return new Refusal('"M" may mean minutes or months: write "min", or count in days')
  }
  const value = typeof text === 'string' && text !== '' ? ms(text as ms.StringValue) : text
  if (typeof value !== 'number' || !(value >= 0)) {
    return new Refusal('expected milliseconds as a number, a string with one unit ("30s", "1.5h"), or "forever"')
  }
  // Beyond this (about 3,000 years) a deadline would no longer be an exact integer.
  return value > 1e14 ? Infinity : Math.ceil(value)
}

export function durationWithin(least: number, most: number): z.ZodType<number> {
  return scalar((input) => {
    const value = readDuration(input)
    if (value instanceof Refusal || (value >= least && value <= most)) return value
    return new Refusal(value < least ? `must be at least ${ms(least)}` : `must be at most ${ms(most)}`)
  })
}

export const duration = durationWithin(0, Infinity)

export function readSize(input: unknown): number | Refusal {
  const text = word(input)
  const spelled = typeof text === 'string' && /^(\d+|\d+(\.\d+)? ?([kmg]i?)?b)$/.test(text)
  const value = spelled ? bytes.parse(text.replace('ib', 'b')) : text
  return typeof value === 'number' && value >= 1
    ? Math.floor(value)
    : new Refusal('expected a positive number of bytes, or a string such as "512kB" or "64 MiB"')
}

export function readCount(input: unknown, least: number, most: number): number | Refusal {
  const text = word(input)
  const value = typeof text === 'string' && /^\d+$/.test(text) ? Number(text) : text
  return typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most
    ? value
    : new Refusal(`expected a whole number from ${least} to ${most}, without separators`)
}

export function count(least: number, most: number): z.ZodType<number> {
  return scalar((input) => readCount(input, least, most))
}

export function readShare(input: unknown): number | Refusal {
  const match = typeof input === 'string' ? /^\s*(\d*\.?\d+)\s*(%?)\s*$/.exec(input) : null
  const value = match ? Number(match[1]) / (match[2] ? 100 : 1) : input
  return typeof value === 'number' && value >= 0 && value <= 1
    ? value
    : new Refusal('expected a share from 0 to 1, such as 0.1 or "10%"')
}

export function readFlag(input: unknown): boolean | Refusal {
  const text = typeof input === 'object' ? '' : word(String(input as string))
  if (['true', '1', 'on', 'yes'].includes(text as string)) return true
  if (['false', '0', 'off', 'no'].includes(text as string)) return false
  return new Refusal('expected true or false (also 1 or 0, on or off, yes or no)')
}

/** Whether an option that can be turned off is: `false`, `'false'` or `'off'`. */
export function isOff(input: unknown): boolean {
  return input === false || word(input) === 'false' || word(input) === 'off'
}

export function readChoice<const T extends string>(input: unknown, choices: readonly T[]): T | Refusal {
  const text = typeof input === 'string' ? input.toLowerCase().replace(/[\s_-]/g, '') : input
  return (
    choices.find((choice) => choice === text) ??
    new Refusal(`expected ${choices.map((choice) => `"${choice}"`).join(' or ')}`)
  )
}

export const label = scalar((input) =>
  typeof input === 'string' && input.trim() !== '' && input.length <= 256
    ? input.trim()
    : new Refusal('expected a name of 1 to 256 characters'),
)
