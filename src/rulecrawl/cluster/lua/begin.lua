-- Opens an epoch, and gives the one that it replaces.
local registry, crawl, epoch, text, lifetime = unpack(ARGV)
redis.call('SET', manifest, text, 'PX', lifetime)
for _, stream in ipairs({missions, pages, outcomes, policy, seen}) do
  -- A group is also the way to make an empty stream.
  redis.call('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM')
  redis.call('PEXPIRE', stream, lifetime)
end
local before = redis.call('HGET', registry, crawl)
redis.call('HSET', registry, crawl, epoch)
redis.call('PEXPIRE', registry, lifetime)
return before
