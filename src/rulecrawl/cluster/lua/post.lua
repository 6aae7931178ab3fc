-- A worker's one write: its outcomes, and with them the end of the entries that they answer.
-- After the first four arguments come a token and a page for each that a parse node is to read.
if has_ended() or not redis.call('ZSCORE', deadlines, ARGV[1]) then
  return redis.error_reply('ENDED')
end
if #ARGV[2] > 0 then
  redis.call('XADD', outcomes, '*', '', ARGV[2])
end
for at = 5, #ARGV, 2 do
  redis.call('XADD', pages, '*', ARGV[at], ARGV[at + 1])
end
for stream, text in pairs({[missions] = ARGV[3], [pages] = ARGV[4]}) do
  local ids = cjson.decode(text)
  -- Lua unpacks only so many values at once.
  for first = 1, #ids, 1000 do
    local last = math.min(first + 999, #ids)
    redis.call('XACK', stream, group, unpack(ids, first, last))
    redis.call('XDEL', stream, unpack(ids, first, last))
  end
end
