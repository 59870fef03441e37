-- Describes each epoch well enough to align two runs whose epochs are not all the same.
--
-- Input:  `run_bursts`, the bursts of one run. $sites and $peers are 1 where both runs share that detail, or else 0.
-- Result: for each epoch, in the order of epochs.sql: the collective that opens it, its time and its anchor's total.
SELECT
  max(CASE WHEN epoch_seq = 0 AND epoch > 0 THEN hash(prev_call, hash(prev_site) * $sites, prev_peers * $peers) END) AS opener,
  sum(useful_ns) AS useful_ns,
  sum({{anchor}}) AS anchor
FROM run_bursts
GROUP BY rank, thread, epoch
ORDER BY rank, thread, epoch
