import type { EntrySettings } from '../config/entry-options.js'

/** Spreads lives out, so that entries stored together do not expire together. */
export function jittered(ttl: number, jitter: EntrySettings['jitter']): number {
  if (ttl === 0 || ttl === Infinity) return ttl
  if (typeof jitter === 'number') return Math.max(1, ttl - Math.floor(ttl * jitter * Math.random()))
  const [least, most] = jitter.add
  return ttl + least + Math.floor((most - least) * Math.random())
}

/** How long "there is no such thing" is believed. A jitter that lengthens would defeat the short `nullTtl`. */
export function absenceLife(ttl: number, { nullTtl, jitter }: EntrySettings): number {
  return jittered(Math.min(ttl, nullTtl), typeof jitter === 'number' ? jitter : 0)
}
