-- Renews all of a worker's leases at once. `step` is join, stay or leave.
local node, report, lease_time, step = unpack(ARGV)
local deadline = redis.call('ZSCORE', deadlines, node)
if has_ended() or (step ~= 'join' and (not deadline or deadline == '0')) then
  return redis.error_reply('ENDED')
end
if step == 'join' then
  redis.call('XGROUP', 'CREATE', replies_to(node), group, '0', 'MKSTREAM')
end
redis.call('HSET', nodes, node, report)
redis.call('ZADD', deadlines, step == 'leave' and 0 or now() + lease_time, node)
for _, key in ipairs({nodes, deadlines, replies_to(node)}) do
  redis.call('PEXPIRE', key, redis.call('PTTL', manifest))
end
