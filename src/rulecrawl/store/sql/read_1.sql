-- Shows a reader format 1 as format 2, without writing to the folder.

CREATE TEMP VIEW rows AS
SELECT id, mission, pass, tbl, key, data, NULL AS held, NULL AS fetched_in
FROM main.rows WHERE NOT replaced;

CREATE TEMP TABLE passes (number, vars);
CREATE TEMP TABLE baselines (first, baseline, sequence);
