-- What the first thread of $rank does, in order: its calls, and its entries of the functions in `markers`.
--
-- Result: symbol, the same for the calls that `step_markers.sql` counts together; time_ns; and useful_ns, that of the
--         burst before a call.
SELECT symbol, time_ns, useful_ns
FROM (
  SELECT
    hash(next_call, CASE WHEN $with_sites THEN next_site END, CASE WHEN $with_sites AND next_site IS NULL THEN prev_call END) AS symbol,
    end_ns AS time_ns, useful_ns, TRUE AS is_call, seq
  FROM bursts
  WHERE rank = $rank AND thread = 0 AND next_call IS NOT NULL
  UNION ALL
  SELECT hash(name), enter_ns, 0, FALSE, seq
  FROM regions
  WHERE rank = $rank AND thread = 0 AND kind = 'function' AND name::VARCHAR IN (SELECT region::VARCHAR FROM markers)
)
ORDER BY time_ns, is_call, seq
