-- Compares two readings of each shared counter, neither of which the matching looked at.
--
-- Input:  `readings`: for each run, counter and base burst of a sample, the `reference` value, the value that the run
--         gave when the counter was `held_out`, and the value that it gave where the real merge was `sure`.
-- Result: for each run and counter
--   held_out_error    sum |held out - reference| / sum reference; a missing value counts as 0
--   correlation       of the two
--   within_5_percent  the share of bursts in which they are that close
--   floor             the error in sure pairs, which is the counter's own run-to-run noise
SELECT
  run::VARCHAR AS run,
  counter::VARCHAR AS counter,
  sum(abs(coalesce(held_out, 0) - reference)) / nullif(sum(abs(reference)), 0) AS held_out_error,
  nanvl(corr(held_out, reference), NULL) AS correlation,
  avg(coalesce(abs(held_out - reference) <= 0.05 * abs(reference), FALSE)::INT) AS within_5_percent,
  sum(abs(sure - reference)) / nullif(sum(CASE WHEN sure IS NOT NULL THEN abs(reference) END), 0) AS floor
FROM readings
WHERE reference IS NOT NULL
GROUP BY 1, 2
