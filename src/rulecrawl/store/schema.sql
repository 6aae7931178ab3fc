CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Every link that a pass has found, and what became of it. A leased mission stays 'queued' here,
-- so a crawl that was killed has no lease to wait for.
CREATE TABLE missions (
    id INTEGER PRIMARY KEY,
    tag TEXT NOT NULL UNIQUE,
    pass INTEGER NOT NULL,
    state TEXT NOT NULL,                  -- queued, waiting, done, redirected, skipped, failed
    reason TEXT,
    url TEXT NOT NULL,
    page TEXT,
    request BLOB,                         -- the mission as JSON, unless it is a plain GET
    host TEXT,                            -- where its next request goes
    rank INTEGER NOT NULL,                -- the lowest on a host is next
    depth INTEGER NOT NULL,
    referrer TEXT,
    turn INTEGER,                         -- counts up as missions are first leased
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL,                             -- when a waiting mission may be tried again
    hop BLOB,                             -- the mission as redirects have left it
    hops INTEGER NOT NULL DEFAULT 0,
    route TEXT,                           -- the next request's URL, if it is not `url`
    status INTEGER,
    detail TEXT,
    notes BLOB
);
CREATE INDEX queue ON missions (host, rank) WHERE state = 'queued';
CREATE INDEX waiting ON missions (due) WHERE state = 'waiting';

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
    pass INTEGER NOT NULL,                -- 0 once the page is known to be gone
    tbl TEXT NOT NULL,
    key TEXT,
    data BLOB NOT NULL                    -- a JSON object
);
CREATE INDEX rows_of_mission ON rows (mission);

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
