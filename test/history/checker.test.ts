import { beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { Checker, type Value } from './checker.js'

const MAX_LAG = 100
const [LOADER, WRITER, READER] = [0, 1, 2]
let checker: Checker

beforeEach(() => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  checker = new Checker(MAX_LAG)
})

function loaded(): Value {
  return { id: 'k', version: 0, marks: ['tag'], node: LOADER, born: checker.tick(), loaded: checker.tick() }
}

function invalidate(subject = 'k', synced = true, call = 'delete') {
  checker.invalidated(checker.invalidating(call, WRITER, [subject]), synced)
}

function readBy(node: number, mayBeStale = false) {
  return { call: 'get', node, id: 'k', called: checker.tick(), calledAt: Date.now(), mayBeStale }
}

test.each(['k', 'tag'])('an invalidation of %s binds its own node at once, and others after maxLag', (subject) => {
  const value = loaded()
  invalidate(subject)
  expect(checker.judge(readBy(WRITER), value)).toMatch('own invalidation')
  vi.advanceTimersByTime(MAX_LAG)
  expect(checker.judge(readBy(READER), value)).toBeUndefined()
  vi.advanceTimersByTime(1)
  expect(checker.judge(readBy(READER), value)).toMatch('G3: served 101 ms')
  expect(checker.judge(readBy(READER), loaded())).toBeUndefined()
})

test('a load that an invalidation overtook may reach only its own node', () => {
  const value = loaded()
  invalidate()
  value.loaded = checker.tick()
  expect(checker.judge(readBy(LOADER), value)).toBeUndefined()
  expect(checker.judge(readBy(READER), value)).toMatch('G2')
})

test('an unsynced invalidation binds others from its replay', () => {
  const value = loaded()
  invalidate('k', false)
  vi.advanceTimersByTime(10 * MAX_LAG)
  checker.replayed(WRITER)
  expect(checker.judge(readBy(READER), value)).toBeUndefined()
  vi.advanceTimersByTime(MAX_LAG + 1)
  expect(checker.judge(readBy(READER), value)).toMatch('G3')
})

test('a rollback excuses only what it lost, and only until maxLag after the recovery', () => {
  const older = loaded()
  invalidate()
  vi.advanceTimersByTime(1)
  const since = Date.now()
  const newer = loaded()
  invalidate()
  vi.advanceTimersByTime(10 * MAX_LAG)
  const rollback = checker.rollingBack(since)
  expect(checker.judge(readBy(READER), older)).toMatch('G3')
  expect(checker.judge(readBy(READER), newer)).toBeUndefined()
  rollback.recoveredAt[WRITER] = Date.now()
  vi.advanceTimersByTime(MAX_LAG + 1)
  expect(checker.judge(readBy(READER), newer)).toMatch('G3')
})

test('an expired value may answer only under the stale options', () => {
  const value = loaded()
  invalidate('k', true, 'expire')
  expect(checker.judge(readBy(WRITER, true), value)).toBeUndefined()
  expect(checker.judge(readBy(WRITER), value)).toMatch('G3')
})

test('null is wrong for a row that always existed, or whose write binds the reader', () => {
  expect(checker.judgeAbsence(readBy(READER), 0)).toMatch('G8')
  const created = checker.tick()
  invalidate()
  expect(checker.judgeAbsence(readBy(READER), created)).toBeUndefined()
  expect(checker.judgeAbsence(readBy(WRITER), created)).toMatch('G8')
})
