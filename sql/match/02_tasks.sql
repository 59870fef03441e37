-- Pairs the bursts of OpenMP's tasks between a run and its replay. A task runs on whichever thread is free, and the probe gives
-- each of its bursts a key from the task's ancestry, which is the same in both. So it does for the chunks of an ordered loop.
--
-- Input:  `pieces`: such bursts of both runs, with `is_base`, `row`, `rank`, `prev_peers` (the key), `next_call` and `anchor`.
--         The anchor is NULL unless it counts work. $absolute and $relative are its tolerance.
-- Result: row, twin_row, is_confirmed and confidence. A key that is not unique pairs nothing, and nor do anchors that differ.
--
-- $confirmed = 0.9999
-- $unchecked = 0.8     below what counts as reliable: the same task may have taken other work from a shared queue
WITH keyed AS (
  SELECT
    max(CASE WHEN is_base THEN "row" END) AS "row",
    max(CASE WHEN NOT is_base THEN "row" END) AS twin_row,
    count(anchor) = 2 AS has_anchors,
    max(anchor) - min(anchor) <= $absolute + $relative * max(anchor) AS anchors_agree
  FROM pieces
  GROUP BY rank, prev_peers, next_call
  HAVING count(*) = 2 AND sum(is_base::INT) = 1
)
SELECT "row", twin_row, has_anchors AS is_confirmed, CASE WHEN has_anchors THEN $confirmed ELSE $unchecked END AS confidence
FROM keyed
WHERE NOT has_anchors OR anchors_agree
