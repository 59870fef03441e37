-- What could mark the steps of one run: the calls and functions that recur equally often on every rank.
-- Some ranks send where others receive, so for a call of messages it is enough that each rank has one of its own.
-- And a rank at the edge of a grid has fewer neighbours, so it is also enough that the counts are multiples of one number.
--
-- A call goes by its site, or where it has none by the call before it. Without $with_sites it goes by its name alone.
-- Locks and tasks come with the items of work, and not with the steps.
--
-- Input:  `bursts` and `regions` of one run. Counts may differ by $slack, and a marker must recur over $min_span_ns.
-- Result: a row for each marker, the rarest first
--   prev_call, next_call, next_site, region  what it is
--   symbol     its number in `step_events.sql`
--   times      how often it occurs on each rank, at least, or for each neighbour
--   span_ns    from its first occurrence to its last, on any rank
--   inside_ns  the mean time that a rank spends in it, if it is a function
--   is_shared  every rank has this very one
--   is_per_neighbour  some ranks have it a multiple of `times`
--   first_rank
--
-- $max_entries = 2000000  of all functions together on one rank, which are then held in memory
-- $max_neighbours = 26    as in a cube of ranks
-- $min_multiplied = 8     counts are multiples of a smaller number by chance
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
  SELECT
    *,
    dense_rank() OVER (ORDER BY rank) AS place,
    min(times) OVER (PARTITION BY prev_call, next_call, next_site, region) AS fewest
  FROM counted
  WHERE times >= 2
),
counts AS (
  SELECT times AS many, count(DISTINCT rank) AS ranks_with_as_many
  FROM placed
  WHERE $with_sites AND next_site IS NOT NULL AND moves_messages(next_call) AND last_ns - first_ns >= $min_span_ns
  GROUP BY times
),
markers AS (
  SELECT
    prev_call, next_call, next_site, region,
    min(times) AS least_times,
    max(times) - min(times) AS difference,
    gcd(gcd(min(times), min(CASE WHEN times > fewest THEN times END)), gcd(max(times), sum(times))) AS common_times,
    max(CASE WHEN place = 1 THEN times END) AS own_times,
    max(CASE WHEN place = 1 AND moves_messages(next_call) AND next_site IS NOT NULL THEN ranks_with_as_many END) AS ranks_with_as_many,
    max(last_ns) - min(first_ns) AS span_ns,
    avg(inside_ns) AS inside_ns,
    min(first_ns) AS first_ns,
    min(rank) AS first_rank,
    count(*) AS ranks,
    max(max(place)) OVER () AS all_ranks
  FROM counts
  RIGHT JOIN placed ON counts.many = placed.times
  GROUP BY prev_call, next_call, next_site, region
),
judged AS (
  SELECT
    *,
    ranks = all_ranks AND difference <= $slack AS is_as_often,
    coalesce(
      ranks = all_ranks AND ranks > 2 AND next_site IS NOT NULL AND moves_messages(next_call) AND NOT is_poll(next_call)
        AND common_times >= $min_multiplied AND least_times + difference <= $max_neighbours * common_times,
      FALSE
    ) AS is_per_neighbour
  FROM markers
),
kept AS (
  SELECT
    *,
    is_as_often OR is_per_neighbour AS is_shared,
    CASE WHEN is_as_often THEN least_times WHEN is_per_neighbour THEN common_times ELSE own_times END AS times
  FROM judged
  WHERE (is_as_often OR is_per_neighbour OR (difference = 0 AND ranks_with_as_many = all_ranks)) AND span_ns >= $min_span_ns
)
SELECT
  prev_call, next_call, next_site, region,
  CASE WHEN region IS NULL THEN hash(next_call, next_site, prev_call) ELSE hash(region) END AS symbol,
  times, span_ns, inside_ns, is_shared, is_per_neighbour, first_rank
FROM kept
QUALIFY region IS NULL OR sum(times) OVER (PARTITION BY region IS NULL ORDER BY times) <= $max_entries
ORDER BY times, first_ns, region, next_call, next_site, prev_call
