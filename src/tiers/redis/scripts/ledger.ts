import { MAX_MARKS } from '../../marks.js'
import { PRELUDE } from './prelude.js'
import { script } from './script.js'

export const SYNC_PAGE = 2000
/** How long a process may go on reclaiming space without saying that it is still at it. */
export const RECLAIM_TERM = 10_000

const LEDGER = `
-- A new epoch invalidates every entry. Settings stay.
local function newEpoch(after)
  epoch, head = math.max(now, epoch + 1, after + 1), 0
  redis.call('ZREMRANGEBYSCORE', ledger, 0, '+inf')
  redis.call('ZREM', ledger, 'tagFloor', 'spaceFloor', 'reclaimed', 'reclaiming')
  setNamed('epoch', epoch)
  setNamed('head', 0)
end

-- Versions follow the server's clock, so that one which went back in time issues none twice.
local function advance(steps)
  local first = math.max(head + 1, micros - epoch * 1000)
  head = first + steps - 1
  setNamed('head', head)
  return first
end

if anchor == '0' and epoch == 0 then
  redis.call('DEL', ledger)
  newEpoch(0)
end
`

/** The heartbeat. Sends the feed's last token through the subscription; gives 1 if it is this process's turn to reclaim. */
export const BEAT = script(
  PRELUDE,
  LEDGER,
  `
local inbox, willing = take(), take() == '1'
testify()
local last = lastToken()
if not last then
  last = token
  redis.call('SET', feed, last)
end
publish(inbox, token .. ' ' .. last)
if anchor ~= '0' then return finish(0) end

-- Entries are timed by this server's clock. If it has gone back, they would seem younger than they are.
if now < (named('time') or 0) - 1000 then newEpoch(0) end
setNamed('time', now)
local turn = willing and (named('reclaimed') or -1) < head and (named('reclaiming') or 0) < now
if turn then setNamed('reclaiming', now + ${RECLAIM_TERM}) end
return finish(turn and 1 or 0)
`,
)

/** Gives the named numbers, and a page of the marks after a version. It first restores settings that Redis has lost. */
export const SYNC = script(
  PRELUDE,
  LEDGER,
  `
local knownEpoch, since = tonumber(take()), take()
if epoch < knownEpoch then newEpoch(knownEpoch) end
local restored = 0
while at < #ARGV - 1 do
  local name, number = take(), take()
  restored = restored + redis.call('ZADD', ledger, 'LT', 'CH', int(-number - 1), name)
end
-- A server that went back may have a slower clock too, and must issue no version that a process has already passed.
local wentBack = epoch == knownEpoch and tonumber(since) > head
if wentBack then head = tonumber(since) end
if restored > 0 or wentBack then advance(1) end
return finish({
  redis.call('ZRANGEBYSCORE', ledger, '-inf', '(0', 'WITHSCORES'),
  redis.call('ZRANGEBYSCORE', ledger, epoch == knownEpoch and '(' .. since or 0, '+inf', 'WITHSCORES', 'LIMIT', 0, ${SYNC_PAGE}),
})
`,
)

/** Records marks, and gives the body of the message that told of them. */
export const MARK = script(
  PRELUDE,
  LEDGER,
  `
local total = #ARGV - 1 - at
local lines = { int(epoch) .. ' ' .. int(head) }
local first = advance(total)
lines[1] = lines[1] .. ' ' .. int(first)
for i = 1, total do
  lines[i + 1] = take()
  redis.call('ZADD', ledger, int(first + i - 1), lines[i + 1])
end

local excess = redis.call('ZCOUNT', ledger, 0, '+inf') - ${MAX_MARKS}
if excess > 0 then
  local oldest = redis.call('ZRANGEBYSCORE', ledger, 0, '+inf', 'WITHSCORES', 'LIMIT', 0, excess)
  for i = 1, #oldest, 2 do
    setNamed(string.sub(oldest[i], 1, 1) == '#' and 'tagFloor' or 'spaceFloor', tonumber(oldest[i + 1]))
    redis.call('ZREM', ledger, oldest[i])
  end
end

local body = table.concat(lines, '\\n')
announce('marks', body)
return finish(body)
`,
)

/** Changes a setting, or with no name starts a new epoch. A setting's number is twice its version, plus its state. */
export const AMEND = script(
  PRELUDE,
  LEDGER,
  `
local name, state = take(), take()
if name == '' then
  newEpoch(0)
else
  setNamed(name, 2 * math.max(now, math.floor((named(name) or 0) / 2) + 1) + state)
  advance(1)
end
announce('ledger', '')
return finish(0)
`,
)

/** Keeps the turn to reclaim for a while longer and, given the epoch and a version, records a finished pass. */
export const RECLAIMING = script(
  PRELUDE,
  LEDGER,
  `
setNamed('reclaiming', now + take())
if tonumber(take()) == epoch then setNamed('reclaimed', tonumber(take())) end
return finish(0)
`,
)

/** Sends a message on a shard's feed. */
export const ANNOUNCE = script(
  PRELUDE,
  `
local kind, body = take(), take()
announce(kind, body)
return finish(0)
`,
)
