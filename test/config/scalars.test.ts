import { expect, it } from 'vitest'
import { Refusal, readDuration, readShare, readSize } from '../../src/config/scalars.js'

it.each([
  [0, 0],
  [0.2, 1],
  [1500, 1500],
  ['250ms', 250],
  ['30s', 30_000],
  [' 30 S ', 30_000],
  ['5m', 300_000],
  ['5\u00a0min', 300_000],
  ['1.5h', 5_400_000],
  ['.5h', 1_800_000],
  ['2 days', 172_800_000],
  ['1w', 604_800_000],
  ['Forever', Infinity],
  [Infinity, Infinity],
  [Number.MAX_SAFE_INTEGER, Infinity],
])('reads the duration %j as %d', (input, expected) => {
  expect(readDuration(input)).toBe(expected)
})

it.each([
  '',
  ' ',
  '300',
  '0.5',
  '.5',
  '-5',
  '1e3',
  '1,5h',
  '1h30m',
  '-1s',
  '1M',
  '1 month',
  'PT5M',
  '00:05:00',
  true,
  5n,
  [5],
])('refuses the duration %o', (input) => {
  expect(readDuration(input)).toBeInstanceOf(Refusal)
})

it.each([
  [100, 100],
  ['100', 100],
  ['512kB', 512 * 1024],
  ['1.5 MB', 1.5 * 2 ** 20],
  ['2GiB', 2 ** 31],
])('reads the size %j as %d', (input, expected) => {
  expect(readSize(input)).toBe(expected)
})

it.each([0, -1, Number.NaN, '', '64M', '1,024', '1.024', '1,5 MB', '64 apples'])('refuses the size %o', (input) => {
  expect(readSize(input)).toBeInstanceOf(Refusal)
})

it('reads a share from 0 to 1, or a percentage', () => {
  expect([0, 1, '.25', '25 %'].map(readShare)).toEqual([0, 1, 0.25, 0.25])
  for (const input of [25, '25', '0,25', '101%', -0.1, Number.NaN, '']) expect(readShare(input)).toBeInstanceOf(Refusal)
})
