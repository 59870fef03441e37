-- What each run calls and from where, by which programs are told apart.
--
-- Input:  `bursts` and `regions`.
-- Result: run, call, site, and `times`, the most often that one thread makes the call there. A function that the
--         tracer recorded is a site without a call.
WITH per_thread AS (
  SELECT run, next_call AS call, next_site AS site, count(*) AS times
  FROM bursts
  WHERE next_call IS NOT NULL
  GROUP BY run, rank, thread, next_call, next_site
  UNION ALL
  SELECT run, NULL, name, count(*) FROM regions WHERE kind <> 'runtime' GROUP BY run, rank, thread, name
)
SELECT run, call, site, max(times) AS times FROM per_thread GROUP BY run, call, site
