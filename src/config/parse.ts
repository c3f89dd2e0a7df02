import { closest, distance } from 'fastest-levenshtein'
import * as z from 'zod'
import { CacheError, quote } from '../runtime/errors.js'

/** An object that refuses unknown names, and suggests the one that was meant. */
export function strict<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const names = Object.keys(shape)
  const explain = (name: string): string => {
    const nearest = closest(name, names)
    const close = distance(name.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, name.length / 3)
    return `unknown option ${show(name)}: ${close ? `did you mean "${nearest}"?` : `use one of ${names.join(', ')}`}`
  }
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? issue.keys.map(explain).join('; ') : 'expected an object'),
  })
}

/** Checks a value by whichever schema `pick` names. A union would blur the reason for a refusal. */
export function oneOf<T>(pick: (input: unknown) => z.ZodType<T>): z.ZodType<T> {
  return z.unknown().transform((input, context) => {
    const result = pick(input).safeParse(input)
    if (result.success) return result.data
    for (const { message, path } of result.error.issues) context.issues.push({ code: 'custom', message, path, input })
    return z.NEVER
  })
}

const MAY_HOLD_A_PASSWORD = /^(url|urls|cluster|sentinel|client|tls)$/

function show(text: string): string {
  return /@|:\/\/|password/i.test(text) ? '(hidden)' : quote(text)
}

function describe(issue: z.core.$ZodIssue, input: unknown): string {
  const value = issue.path.reduce((holder, step) => Object(holder)[step], input)
  const secret = issue.path.some((step) => MAY_HOLD_A_PASSWORD.test(String(step)))
  const printable = !secret && (value === null || ['string', 'number', 'boolean'].includes(typeof value))
  const got = printable ? ` (got ${typeof value === 'string' ? show(value) : String(value as number)})` : ''
  return `${issue.path.length > 0 ? `${z.core.toDotPath(issue.path)}: ` : ''}${issue.message}${got}`
}

/** The checked value, or an error that names each path, value and fix. */
export function parse<T>(schema: z.ZodType<T>, input: unknown, what: string): T {
  const result = schema.safeParse(input)
  if (result.success) return result.data
  const reasons = result.error.issues.map((issue) => describe(issue, input))
  throw new CacheError('INVALID_CONFIG', `Invalid tiercache ${what}: ${reasons.join('; ')}`)
}
