-- Measures how much structure two runs share. That shows whether they are runs of one program, and which details of
-- a signature can be compared: one run may lack sites, or come from another build, input or tracer.
--
-- Input:  `both`, the first bursts of the same threads of two runs, with `side` 0 or 1.
-- Result: one row. Each share is the lower of two: of either run's bursts, those whose key also occurs in the other.
WITH keyed AS (
  SELECT
    side,
    coalesce(next_site, prev_site) IS NOT NULL AS has_site,
    hash(prev_call, next_call) AS calls,
    hash(prev_call, next_call, prev_site, next_site) AS sites,
    -- The messages of one side only, because which two meet in a burst depends on their order.
    hash(prev_call, next_call, next_peers) AS peers,
    hash(prev_call, next_call, next_peers, next_bytes) AS sizes
  FROM "both"
),
found AS (
  SELECT
    side,
    has_site,
    total(calls, side) OVER () NOT IN (0, total(calls, 1) OVER ()) AS calls,
    total(sites, side) OVER () NOT IN (0, total(sites, 1) OVER ()) AS sites,
    total(peers, side) OVER () NOT IN (0, total(peers, 1) OVER ()) AS peers,
    total(sizes, side) OVER () NOT IN (0, total(sizes, 1) OVER ()) AS sizes
  FROM keyed
),
shares AS (
  SELECT
    avg(has_site::INT) AS has_sites,
    avg(calls::INT) AS calls,
    avg(sites::INT) AS sites,
    avg(peers::INT) AS peers,
    avg(sizes::INT) AS sizes
  FROM found
  GROUP BY side
)
SELECT min(has_sites) AS has_sites, min(calls) AS calls, min(sites) AS sites, min(peers) AS peers, min(sizes) AS sizes
FROM shares
