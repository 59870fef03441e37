-- Gives each burst the narrow integer keys that the stages join on.
--
-- Input:  `loaded`, consecutive bursts of one run, numbered by `id`.
--         $sites, $peers and $sizes are 1 where both runs share that detail, or else 0.
--         Failed polls count as a size: tracers that disagree on the one disagree on the other.
-- Result: for each burst, in order
--   start, next_place       the call and site where it starts (or ends, if no call starts it), and where it ends
--   prev_key, next_key      the call and site on each side, with peers, tags and sizes
--   site_key                both places
--   signature_key           both keys, and the failed polls between them
--   context                 the signature_key with those of both neighbours
--   previous                the signature_key less the next call's messages
--   earlier_key             the prev_key of the burst before
WITH places AS (
  SELECT
    *,
    hash(prev_call, hash(prev_site) * $sites) AS prev_place,
    hash(next_call, hash(next_site) * $sites) AS next_place
  FROM loaded
),
sides AS (
  SELECT
    id,
    failed_polls * $sizes AS failed_polls,
    prev_place,
    next_place,
    prev_call IS NULL AS is_unopened,
    hash(prev_place, prev_peers * $peers, hash(prev_bytes) * $sizes) AS prev_key,
    hash(next_place, next_peers * $peers, hash(next_bytes) * $sizes) AS next_key
  FROM places
),
signed AS (
  SELECT *, hash(prev_key, next_key, failed_polls) AS signature_key FROM sides
)
SELECT
  CASE WHEN is_unopened THEN next_place ELSE prev_place END AS start,
  next_place,
  prev_key,
  next_key,
  hash(prev_place, next_place) AS site_key,
  signature_key,
  hash(
    neighbour(signature_key, -1) OVER (ORDER BY id), signature_key, neighbour(signature_key, 1) OVER (ORDER BY id)
  ) AS context,
  hash(prev_key, next_place, failed_polls) AS previous,
  neighbour(prev_key, -1) OVER (ORDER BY id) AS earlier_key
FROM signed
ORDER BY id
