-- Format 1 to format 2. evidence.sql has been run already.

ALTER TABLE missions ADD source INTEGER;
ALTER TABLE missions ADD subject TEXT;
ALTER TABLE missions ADD moved_to INTEGER;
ALTER TABLE missions ADD fetched_in INTEGER;
ALTER TABLE missions ADD had_links INTEGER NOT NULL DEFAULT 0;
CREATE INDEX subjects ON missions (subject) WHERE subject IS NOT NULL;

CREATE INDEX by_url ON missions (url);
-- Of several requests to its referrer's URL, the nearest before it.
UPDATE missions SET source = coalesce(
    (SELECT max(id) FROM missions AS page
     WHERE page.url = missions.referrer AND page.page IS NOT NULL AND page.id < missions.id),
    (SELECT min(id) FROM missions AS page
     WHERE page.url = missions.referrer AND page.page IS NOT NULL AND page.id > missions.id)
) WHERE referrer IS NOT NULL;
DROP INDEX by_url;
UPDATE missions SET had_links = 1
WHERE id IN (
    SELECT source FROM missions
    WHERE NOT is_file AND json_extract(CAST(request AS TEXT), '$.paging.index') IS NULL
);
UPDATE missions SET fetched_in = coalesce(
    (SELECT max(pass) FROM rows WHERE mission = missions.id), pass
) WHERE fetched IS NOT NULL OR state = 'done';

ALTER TABLE chain_marks ADD position INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chain_marks ADD source INTEGER NOT NULL DEFAULT 0;

-- Rows that an unfinished pass had replaced come back, to be judged when it ends.
CREATE TEMP TABLE restored AS SELECT DISTINCT tbl, key FROM rows WHERE replaced;
DROP INDEX rows_of_record;
DROP INDEX replaced_rows;
ALTER TABLE rows DROP replaced;
ALTER TABLE rows ADD held TEXT;
ALTER TABLE rows ADD fetched_in INTEGER;
CREATE INDEX rows_of_record ON rows (tbl, key);
CREATE INDEX held_rows ON rows (tbl, key) WHERE held IS NOT NULL;

ALTER TABLE records ADD outvoted BLOB;
