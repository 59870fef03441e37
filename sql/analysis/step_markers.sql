-- What could mark the steps of one run: the calls and functions that recur equally often on every rank.
--
-- A call goes by its site, or where it has none by the call before it. Without $with_sites it goes by its name alone.
-- Locks and tasks come with the items of work, and not with the steps.
--
-- Input:  `bursts` and `regions` of one run. Counts may differ by $slack, and a marker must recur over $min_span_ns.
-- Result: a row for each marker, the rarest first
--   prev_call, next_call, next_site, region  what it is
--   times      how often it occurs on each rank, at least
--   span_ns    from its first occurrence to its last
--   inside_ns  the mean time that a rank spends in it, if it is a function
--   first_rank
--
-- $max_entries = 2000000  of all functions together on one rank, which are then held in memory
WITH calls AS (
  SELECT
    rank, next_call, end_ns,
    CASE WHEN $with_sites THEN next_site END AS next_site,
    CASE WHEN $with_sites AND next_site IS NULL THEN prev_call END AS prev_call
  FROM bursts
  WHERE thread = 0 AND next_call NOT IN ('OMP_Lock', 'OMP_Task')
),
counted AS (
  SELECT
    rank, prev_call, next_call, next_site, NULL AS region,
    count(*) AS times, min(end_ns) AS first_ns, max(end_ns) AS last_ns, 0.0 AS inside_ns
  FROM calls
  GROUP BY rank, prev_call, next_call, next_site
  UNION ALL
  SELECT rank, NULL, NULL, NULL, name, count(*), min(enter_ns), max(enter_ns), sum((exit_ns - enter_ns)::DOUBLE)
  FROM regions
  WHERE thread = 0 AND kind = 'function'
  GROUP BY rank, name
),
-- A rank that repeats nothing takes no part.
placed AS (
  SELECT *, dense_rank() OVER (ORDER BY rank) AS place FROM counted WHERE times >= 2
),
markers AS (
  SELECT
    prev_call, next_call, next_site, region,
    min(times) AS times,
    max(times) - min(times) AS difference,
    max(last_ns) - min(first_ns) AS span_ns,
    avg(inside_ns) AS inside_ns,
    min(first_ns) AS first_ns,
    min(rank) AS first_rank,
    count(*) AS ranks,
    max(max(place)) OVER () AS all_ranks
  FROM placed
  GROUP BY prev_call, next_call, next_site, region
)
SELECT prev_call, next_call, next_site, region, times, span_ns, inside_ns, first_rank
FROM markers
WHERE ranks = all_ranks AND difference <= $slack AND span_ns >= $min_span_ns
QUALIFY region IS NULL OR sum(times) OVER (PARTITION BY region IS NULL ORDER BY times) <= $max_entries
ORDER BY times, first_ns, region, next_call, next_site, prev_call
