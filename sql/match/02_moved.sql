-- Finds twins where the work went: on another thread, or in another place of the same one.
--
-- The bursts of both runs are sorted by their anchor. Two neighbours that lie far closer together than to any third
-- stand out. If that were chance, as many of them would be of one run as of both, so those of one run count the false.
--
-- Input:  `slice`: the same part of every thread of both runs, with `is_base`, `row`, `place` (the rank and thread),
--         `seq`, the stored `epoch` and `epoch_seq`, `site_key` and `anchor`. {{class}} is what twins must share.
--         $absolute and $relative: the anchor's tolerance.
--         $within_threads: whether another place on the same thread counts as moved.
-- Result: row, twin_row, has_moved and confidence, for the pairs of those sites at which work moves.
--
-- $isolation = 4          a third burst lies at least this many times as far off
-- $min_moved = 4          fewer pairs at a site show nothing
-- $max_false = 0.2        of the moved pairs of a site
-- $min_paired = 0.2       of the bursts of a site; where work moves, most of it is found again
WITH neighbours AS (
  -- One sort is many times faster than PARTITION BY class.
  SELECT
    *,
    total(site_key, is_base::INT) OVER () AS site_bursts,
    lag(class) OVER by_anchor AS class_before,
    lag(anchor) OVER by_anchor AS anchor_before,
    lead(class) OVER by_anchor AS next_class,
    lead(anchor) OVER by_anchor AS next_anchor,
    lead(class, 2) OVER by_anchor AS class_after,
    lead(anchor, 2) OVER by_anchor AS anchor_after,
    lead(is_base) OVER by_anchor AS next_is_base,
    lead("row") OVER by_anchor AS next_row,
    lead(place) OVER by_anchor AS next_place,
    lead(seq) OVER by_anchor AS next_seq,
    lead(epoch) OVER by_anchor AS next_epoch,
    lead(epoch_seq) OVER by_anchor AS next_epoch_seq
  FROM (SELECT *, {{class}} AS class FROM slice WHERE anchor > 0)
  WINDOW by_anchor AS (ORDER BY class, anchor)
),
sorted AS (
  SELECT
    *,
    CASE WHEN class_before = class THEN anchor - anchor_before END AS gap_before,
    CASE WHEN next_class = class THEN next_anchor - anchor END AS gap,
    CASE WHEN class_after = class THEN anchor_after - next_anchor END AS gap_after
  FROM neighbours
),
outstanding AS (
  SELECT
    site_key,
    site_bursts,
    is_base <> next_is_base AS is_pair,
    -- A burst more or less at the start changes every `seq`, and moves no work.
    place <> next_place
      OR ($within_threads AND seq <> next_seq AND (epoch <> next_epoch OR epoch_seq <> next_epoch_seq)) AS has_moved,
    CASE WHEN is_base THEN "row" ELSE next_row END AS "row",
    CASE WHEN is_base THEN next_row ELSE "row" END AS twin_row
  FROM sorted
  WHERE gap <= $absolute + $relative * anchor
    AND coalesce(gap_before > $isolation * gap, TRUE)
    AND coalesce(gap_after > $isolation * gap, TRUE)
),
counted AS (
  SELECT
    *,
    total(site_key, is_pair::INT) OVER () AS pairs,
    total(site_key, (is_pair AND has_moved)::INT) OVER () AS moved,
    total(site_key, (NOT is_pair)::INT) OVER () AS false_pairs
  FROM outstanding
)
SELECT "row", twin_row, has_moved, 1 - (false_pairs + 0.5) / (moved + 1) AS confidence
FROM counted
WHERE is_pair AND moved >= $min_moved AND false_pairs <= $max_false * moved AND pairs >= $min_paired * site_bursts
