-- The owner's one write. After a header, ARGV[2] holds a token and a lease for each mission.
if has_ended() then return redis.error_reply('ENDED') end
local header = cjson.decode(ARGV[1])
redis.call('XTRIM', outcomes, 'MINID', header.read)
for _, news in ipairs(header.policy) do
  redis.call('XADD', policy, '*', '', news)
end
if #ARGV[3] > 0 then
  redis.call('XADD', seen, 'MAXLEN', '~', 200, '*', '', ARGV[3])
end
for _, reply in ipairs(header.replies) do
  redis.call('XADD', replies_to(reply[1]), 'NOMKSTREAM', 'MAXLEN', '~', 10000, '*', '', reply[2])
end
local text, at = ARGV[2], 1
while at <= #text do
  local space = string.find(text, ' ', at, true)
  local stop = string.find(text, '\n', space, true)
  redis.call('XADD', missions, '*', text:sub(at, space - 1), text:sub(space + 1, stop - 1))
  at = stop + 1
end

local recalled = {}
if next(header.recall) then
  for _, entry in ipairs(redis.call('XRANGE', missions, '-', '+')) do
    local id, token = entry[1], entry[2][1]
    if header.recall[token] and #redis.call('XPENDING', missions, group, id, id, 1) == 0 then
      redis.call('XDEL', missions, id)
      table.insert(recalled, token)
    end
  end
end
return recalled
