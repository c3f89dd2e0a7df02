import { PRELUDE, PRELUDE_KEYS } from './prelude.js'
import { script } from './script.js'

/** How long a builder keeps its turn without renewing. */
export const BUILD_TERM = 5000
/** A filter that no process has asked about for this long is dropped. */
const IDLE_LIFE = 3_600_000

// A namespace's registry is a hash with a field for each bitmap: "<bits>x<hashes>:live", and ":next" during a build.
// A bitmap counts only while the registry names it, it ends in its build's token, and it has as many bits set as the
// registry says. Losing or damaging either key therefore loses the filter, and never a member of it.
const REGISTRY = `
local registry = keys[${PRELUDE_KEYS + 1}]
if failed(redis.pcall('HLEN', registry)) then redis.call('DEL', registry) end
local function bitmapOf(field) return registry .. ':' .. field end

local function drop(field)
  redis.call('HDEL', registry, field)
  redis.call('DEL', bitmapOf(field))
  return nil
end

local function save(field, filter)
  local text = table.concat({ filter.build, int(epoch), int(filter.begun), int(filter.ends), int(filter.set), filter.server }, ' ')
  redis.call('HSET', registry, field, text)
end

local function open(field)
  local text = redis.call('HGET', registry, field)
  if not text then return nil end
  local bits, hashes = string.match(field, '^(%d+)x(%d+):')
  local build, era, begun, ends, set, server = string.match(text, '^(%w+) (%d+) (%d+) (%d+) (%d+) (%w*)$')
  if not bits or tonumber(era) ~= epoch or redis.pcall('GETRANGE', bitmapOf(field), bits / 8, -1) ~= build then
    return drop(field)
  end
  return { build = build, server = server, begun = tonumber(begun), ends = tonumber(ends), set = tonumber(set), bits = tonumber(bits), hashes = tonumber(hashes) }
end

local function countSet(key, filter) return redis.call('BITCOUNT', key, 0, filter.bits / 8 - 1) end
`

/** Adds keys, given as their ids and pairs of hashes, to every bitmap of a namespace, whatever its size. */
export const FILTER_ADD = script(
  PRELUDE,
  REGISTRY,
  `
local ids = take()
for _, field in ipairs(redis.call('HKEYS', registry)) do
  local filter = open(field)
  if filter then
    -- Only the offsets change from key to key.
    local bitmap, bits, fields, format = bitmapOf(field), filter.bits, {}, string.format
    for n = 0, 4 * filter.hashes - 1, 4 do fields[n + 1], fields[n + 2], fields[n + 3], fields[n + 4] = 'SET', 'u1', '', '1' end
    for i = at + 1, #ARGV - 2, 2 do
      -- The same walk as in protections/bloom/filter.ts. Redis numbers a byte's bits from the other end.
      local index, step = ARGV[i] % bits, ARGV[i + 1] % bits
      for round = 1, filter.hashes do
        fields[4 * round - 1] = format('%d', bit.bxor(index, 7))
        index, step = (index + step) % bits, (step + round) % bits
      end
      local old = redis.call('BITFIELD', bitmap, unpack(fields))
      for round = 1, #old do filter.set = filter.set + 1 - old[round] end
    end
    save(field, filter)
  end
end
announce('admitted', ids)
return finish(0)
`,
)

/** The steps of reading and building the filter of one size. Each gives 0 if it cannot be done. */
export const FILTER = script(
  PRELUDE,
  REGISTRY,
  `
local step, size, build = take(), take(), take()
local live, coming, upload = size .. ':live', size .. ':next', bitmapOf(size .. ':upload')
local field = (step == 'status' or step == 'download' or step == 'verify') and live or coming
local filter = open(field)

-- A snapshot or a replica may lack keys whose writers have gone, so a bitmap is believed only on the server that began it.
local info = redis.pcall('INFO', 'server')
local server = type(info) == 'string' and string.match(info, 'run_id:(%w+)') or ''
if filter and server ~= '' and filter.server ~= '' and filter.server ~= server then filter = drop(field) end
redis.call('PEXPIRE', registry, ${IDLE_LIFE})

if step == 'status' then
  redis.call('PEXPIRE', bitmapOf(live), ${IDLE_LIFE})
  return finish(filter and { filter.build, filter.begun, now - filter.ends } or 0)
end

if full and (step == 'begin' or step == 'upload') then return finish({ full }) end
if step == 'begin' then
  local inForce = open(live)
  if epoch == 0 or (filter and now < filter.ends) or (inForce and inForce.build ~= take()) then return finish(0) end
  redis.call('DEL', bitmapOf(coming), upload)
  redis.call('SETRANGE', bitmapOf(coming), string.match(size, '^%d+') / 8, build)
  filter = { build = build, server = server, begun = now, set = 0 }
end

if not filter or filter.build ~= build then return finish(0) end
if step == 'download' then return finish(redis.call('GETRANGE', bitmapOf(live), take(), take())) end
if step == 'verify' and countSet(bitmapOf(live), filter) == filter.set then return finish(1) end

if step == 'commit' and redis.call('STRLEN', upload) == filter.bits / 8 and countSet(upload, filter) == tonumber(take())
  and countSet(bitmapOf(coming), filter) == filter.set then
  redis.call('BITOP', 'OR', bitmapOf(live), bitmapOf(coming), upload)
  redis.call('PEXPIRE', bitmapOf(live), ${IDLE_LIFE})
  redis.call('DEL', upload)
  drop(coming)
  filter.set, filter.ends = countSet(bitmapOf(live), filter), now
  save(live, filter)
  redis.call('PEXPIRE', registry, ${IDLE_LIFE})
  announce('rebuilt', take())
  return finish(1)
end

if step == 'verify' or step == 'commit' or step == 'abandon' then
  drop(field)
  if field == coming then redis.call('DEL', upload) end
  return finish(0)
end

-- What is left is begin, upload and renew, which all extend the builder's turn.
if step == 'upload' then redis.call('APPEND', upload, take()) end
filter.ends = now + ${BUILD_TERM}
save(coming, filter)
for _, key in ipairs({ registry, bitmapOf(coming), upload }) do redis.call('PEXPIRE', key, ${IDLE_LIFE}) end
return finish(1)
`,
)
