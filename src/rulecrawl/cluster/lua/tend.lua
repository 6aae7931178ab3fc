-- Keeps the epoch alive, and takes back the leases of workers that have left or fallen silent.
if has_ended() then return redis.error_reply('ENDED') end
local registry, crawl, epoch, lifetime = unpack(ARGV)
redis.call('HSET', registry, crawl, epoch)
redis.call('PEXPIRE', registry, lifetime)
for _, key in ipairs(KEYS) do
  redis.call('PEXPIRE', key, lifetime)
end

local gone = {}
local function dismiss(node)
  -- A worker that leaves sets its deadline to 0.
  local died = redis.call('ZSCORE', deadlines, node) ~= '0'
  local tokens = {}
  for _, stream in ipairs({missions, pages}) do
    for _, held in ipairs(redis.call('XPENDING', stream, group, '-', '+', 1000000, node)) do
      table.insert(tokens, redis.call('XRANGE', stream, held[1], held[1])[1][2][1])
      redis.call('XDEL', stream, held[1])
    end
    redis.call('XGROUP', 'DELCONSUMER', stream, group, node)
  end
  redis.call('HDEL', nodes, node)
  redis.call('ZREM', deadlines, node)
  redis.call('UNLINK', replies_to(node))
  table.insert(gone, {node, died and 1 or 0, tokens})
end

for _, node in ipairs(redis.call('ZRANGE', deadlines, '-inf', now(), 'BYSCORE')) do
  dismiss(node)
end
-- A worker that wakes after its dismissal may take more before it hears of it.
for _, stream in ipairs({missions, pages}) do
  for _, holder in ipairs(redis.call('XPENDING', stream, group)[4] or {}) do
    if not redis.call('ZSCORE', deadlines, holder[1]) then
      redis.call('ZADD', deadlines, 0, holder[1])
      dismiss(holder[1])
    end
  end
end
return {redis.call('HVALS', nodes), gone}
