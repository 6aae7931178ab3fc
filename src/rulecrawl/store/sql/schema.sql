CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Every link that a pass has found, and what became of it. A leased mission stays 'queued' here,
-- so a crawl that was killed has no lease to wait for.
CREATE TABLE missions (
    id INTEGER PRIMARY KEY,
    tag TEXT NOT NULL UNIQUE,
    pass INTEGER NOT NULL,
    state TEXT NOT NULL,                  -- later, queued, waiting, done, kept, redirected, skipped, failed
    reason TEXT,
    url TEXT NOT NULL,
    page TEXT,
    request BLOB,                         -- the mission as JSON, unless it is a plain GET
    host TEXT,                            -- where its next request goes
    rank INTEGER NOT NULL,                -- the lowest on a host is next
    depth INTEGER NOT NULL,
    referrer TEXT,
    phase INTEGER NOT NULL,
    is_file INTEGER NOT NULL,
    fetched REAL,                         -- when any pass last read it from its site
    turn INTEGER,                         -- counts up as missions are first leased
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL,                             -- when a waiting mission may be tried again
    hop BLOB,                             -- the mission as redirects have left it
    hops INTEGER NOT NULL DEFAULT 0,
    route TEXT,                           -- the next request's URL, if it is not `url`
    status INTEGER,
    detail TEXT,
    notes BLOB,
    source INTEGER,                       -- the mission whose page first led to it in its last pass
    subject TEXT,                         -- if it carries values: its tag without them
    moved_to INTEGER,                     -- the mission for the URL that it redirects to
    fetched_in INTEGER,                   -- the pass that last read it from its site
    had_links INTEGER NOT NULL DEFAULT 0  -- how many links it had then
);
CREATE INDEX subjects ON missions (subject) WHERE subject IS NOT NULL;
CREATE INDEX queue ON missions (host, rank) WHERE state = 'queued';
CREATE INDEX waiting ON missions (due) WHERE state = 'waiting';
CREATE INDEX later ON missions (phase) WHERE state = 'later';
CREATE INDEX outside ON missions (iif(host = '(archive)', substr(url, instr(url, '//') + 2), host))
    WHERE reason = 'out_of_scope';

-- The origins of this pass's start missions.
CREATE TABLE origins (origin TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE chains (id TEXT NOT NULL UNIQUE, chain BLOB NOT NULL);
-- The requests and the contents that each chain has met.
CREATE TABLE chain_marks (
    chain TEXT,
    mark TEXT,
    position INTEGER NOT NULL DEFAULT 0,
    source INTEGER NOT NULL DEFAULT 0,    -- a checksum of the content as it was sent
    PRIMARY KEY (chain, mark)
) WITHOUT ROWID;

-- Kept only with max_depth. A link adds a step of 1 to the depth, and a redirect 0.
CREATE TABLE edges (
    mission INTEGER NOT NULL,
    step INTEGER NOT NULL,
    tags BLOB NOT NULL,
    PRIMARY KEY (mission, step)
);

CREATE TABLE rows (
    id INTEGER PRIMARY KEY,               -- the turn in the high bits, the position in the low
    mission INTEGER NOT NULL,
    pass INTEGER NOT NULL,                -- the last that confirmed it
    tbl TEXT NOT NULL,
    key TEXT NOT NULL,                    -- of its record
    data BLOB NOT NULL,                   -- a JSON object
    held TEXT,                            -- why it stays though it is not confirmed
    fetched_in INTEGER                    -- once it is known to be old: the pass that fetched it
);
CREATE INDEX rows_of_mission ON rows (mission);
CREATE INDEX rows_of_record ON rows (tbl, key);
CREATE INDEX held_rows ON rows (tbl, key) WHERE held IS NOT NULL;

CREATE TABLE records (
    id INTEGER PRIMARY KEY,               -- that of its first row, so this is the order of exports
    tbl TEXT NOT NULL,
    key TEXT NOT NULL,
    data BLOB NOT NULL,                   -- its rows merged, then what hooks wrote
    shape INTEGER NOT NULL,               -- a digest of the names in `data`
    live INTEGER NOT NULL DEFAULT 1,      -- 0 once it has no rows left
    mission INTEGER,                      -- its source; null while only hooks have written it
    sources BLOB,                         -- if it has had several rows: the ids of those that won
    written BLOB,
    conflict TEXT,                        -- a field about which its rows disagree
    version INTEGER NOT NULL DEFAULT 1,
    pass INTEGER NOT NULL,                -- that made this version
    change INTEGER NOT NULL,              -- rises through the store, for whatever follows it
    first_seen REAL NOT NULL,
    last_seen REAL NOT NULL,
    changed_at REAL NOT NULL,
    outvoted BLOB,                        -- checksums of values that lost to a row just as new
    UNIQUE (tbl, key)
);
CREATE INDEX in_order ON records (tbl, live);
CREATE INDEX changes ON records (tbl, change);
CREATE INDEX conflicts ON records (tbl, conflict) WHERE conflict IS NOT NULL;

-- The versions before each record's latest.
CREATE TABLE history (
    tbl TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    data BLOB NOT NULL,
    mission INTEGER,
    pass INTEGER NOT NULL,
    last_seen REAL NOT NULL,
    changed_at REAL NOT NULL,
    PRIMARY KEY (tbl, key, version)
);

-- The records that read differently once a download has arrived.
CREATE TABLE record_files (tag TEXT, tbl TEXT, key TEXT, PRIMARY KEY (tag, tbl, key)) WITHOUT ROWID;

-- MessagePack of status, content type, headers, body and time, compressed with zstd.
CREATE TABLE archive (request TEXT NOT NULL UNIQUE, copy BLOB NOT NULL);

CREATE TABLE files (tag TEXT PRIMARY KEY, file BLOB NOT NULL) WITHOUT ROWID;

-- This pass's counts of pages, rows, empty fields and problems, with a sample of each.
CREATE TABLE tallies (
    page TEXT NOT NULL,
    kind TEXT NOT NULL,
    tbl TEXT NOT NULL,
    rule TEXT NOT NULL,
    count INTEGER NOT NULL,
    sample TEXT NOT NULL,
    url TEXT NOT NULL,
    PRIMARY KEY (page, kind, tbl, rule)
) WITHOUT ROWID;

CREATE TABLE cookies (domain TEXT PRIMARY KEY, cookies BLOB NOT NULL);

-- Long waits that a host asked for, so that starting again does not cut them short.
CREATE TABLE pauses (host TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID;
