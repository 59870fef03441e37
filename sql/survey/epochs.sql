-- Digests each epoch of a run. Two epochs with the same digest hold the same calls in the same order.
--
-- Input:  `run_bursts`, the bursts of one run. {{compared}} are the columns that both runs can be compared by.
-- Result: rank, thread, bursts and digest for each epoch, in the order in which the run is stored.
SELECT
  rank,
  thread,
  count(*) AS bursts,
  bit_xor(hash({{compared}}, epoch_seq)) AS digest
FROM run_bursts
GROUP BY rank, thread, epoch
ORDER BY rank, thread, epoch
