-- What a later pass is judged by, and what waits to be judged.

-- The --var values of each pass, as JSON.
CREATE TABLE passes (number INTEGER PRIMARY KEY, vars BLOB NOT NULL);

-- Which listings lead to which pages, and the last pass in which they did.
CREATE TABLE links (
    target INTEGER,
    source INTEGER,
    pass INTEGER NOT NULL,
    PRIMARY KEY (target, source)
) WITHOUT ROWID;

-- This pass's pages of each chain, with a 32-bit checksum of each item.
CREATE TABLE chain_pages (
    chain TEXT,
    position INTEGER,
    tag TEXT NOT NULL,
    items INTEGER NOT NULL,
    sequence BLOB NOT NULL,
    PRIMARY KEY (chain, position)
);

-- Each chain as it was when it was last believed, by the tag of its first request.
CREATE TABLE baselines (first TEXT PRIMARY KEY, baseline BLOB NOT NULL, sequence BLOB);

-- Answers that would lose something, until their phase ends.
CREATE TABLE staged (
    mission INTEGER PRIMARY KEY,
    sign TEXT,                            -- equal for answers that are the same
    was TEXT,                             -- equal for pages that were the same last time
    answer BLOB NOT NULL                  -- MessagePack
);
CREATE INDEX signs ON staged (sign, was) WHERE sign IS NOT NULL;

-- The responses that would replace a good copy in the archive.
CREATE TABLE staged_copies (request TEXT PRIMARY KEY, mission INTEGER NOT NULL, copy BLOB NOT NULL);
CREATE INDEX copies_of_mission ON staged_copies (mission);

-- The signs that this pass has met too often to believe.
CREATE TABLE doubted (sign TEXT PRIMARY KEY) WITHOUT ROWID;
