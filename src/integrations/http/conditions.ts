import { createHash } from 'node:crypto'

/** A request from `node:http`, `node:http2`, a framework built on them, or the Fetch API. */
export interface HttpRequest {
  readonly method?: string | undefined
  readonly headers: { get(name: string): string | null } | Record<string, string | string[] | undefined>
}

/** A strong tag. It depends on the representation alone, so every process gives the same one, also after a reload. */
export function etagOf(contentType: string, body: Uint8Array): string {
  return `"${createHash('sha256').update(`${contentType}\n`).update(body).digest('base64url').slice(0, 27)}"`
}

export function isRead({ method = 'GET' }: HttpRequest): boolean {
  return method === 'GET' || method === 'HEAD'
}

function field({ headers }: HttpRequest, name: string): string | undefined {
  const value = typeof headers.get === 'function' ? headers.get(name) : (headers as Record<string, string>)[name]
  return value?.toString()
}

/** A comma between quotes is part of a tag. */
const MEMBER = /(?:"[^"]*"|[^,])+/g

function lists(list: string, ...tags: string[]): boolean {
  return list.trim() === '*' || (list.match(MEMBER) ?? []).some((member) => tags.includes(member.trim()))
}

/** The status for a resource that exists, by RFC 9110, 13.2.2. There is no `Last-Modified`, so dates are ignored. */
export function statusFor(request: HttpRequest, etag: string): 200 | 304 | 412 {
  const ifMatch = field(request, 'if-match')
  if (ifMatch !== undefined && !lists(ifMatch, etag)) return 412
  const ifNoneMatch = field(request, 'if-none-match')
  if (ifNoneMatch === undefined || !lists(ifNoneMatch, etag, `W/${etag}`)) return 200
  return isRead(request) ? 304 : 412
}
