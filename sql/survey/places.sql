-- Says where bursts lie, for the search for work that moved.
--
-- Input:  `loaded`, bursts of one run with their `row` and `anchor`. $sites is 1 where both runs share sites, or else 0.
-- Result: the columns of `slice` in match/02_moved.sql.
SELECT
  $is_base::BOOLEAN AS is_base,
  "row",
  hash(rank, thread) AS place,
  seq,
  epoch,
  epoch_seq,
  hash(prev_call, next_call, hash(prev_site, next_site) * $sites) AS site_key,
  anchor
FROM loaded
