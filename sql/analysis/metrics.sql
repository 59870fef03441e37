-- metrics: each burst's counters as rates, by which bursts of any size can be compared.
--
-- Example: SELECT rank, median(ipc) FROM metrics GROUP BY rank
--
-- Input:  `subject`, the merged run or else the base.
-- Result: rank, thread, seq, ipc, each counter for every 1,000 instructions as COUNTER_pki
--   origin, confidence  as in `merged`
SELECT
  rank, thread, seq,
  {{instructions}}::DOUBLE / nullif({{cycles}}::DOUBLE, 0) AS ipc
  {{rates}},
  origin, confidence
FROM subject
