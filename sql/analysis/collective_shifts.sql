-- In a trace that begins after MPI_Init, the members of a communicator need not begin at the same collective.
-- This finds how far each is ahead of one reference member.
--
-- Their first synchronising calls meet, unless a member was inside one when the trace began ($is_cut): then the other's
-- first meets its call number 0. With no such call, small shifts are tried. The shift wins that breaks the fewest rules.
--
-- Input:  `collective_calls`, `clocks` and $is_cut.
-- Result: communicator, rank, and shift, which added to `n` gives the reference member's `n`.
--
-- $sample = 64  calls of each member that are compared
WITH members AS (
  SELECT
    communicator,
    rank,
    min(CASE WHEN is_sync THEN n END) AS first_sync,
    -- Only a root's times bind those of the others.
    row_number() OVER (PARTITION BY communicator ORDER BY count(CASE WHEN root = rank THEN 1 END) DESC, rank) = 1 AS is_reference
  FROM collective_calls
  WHERE communicator IS NOT NULL
  GROUP BY communicator, rank
),
pairs AS (
  SELECT own.communicator, own.rank, own.first_sync, other.rank AS reference, other.first_sync AS reference_sync
  FROM members AS own
  JOIN members AS other ON other.communicator = own.communicator AND other.is_reference
),
small_shifts AS (
  SELECT value AS shift FROM generate_series(-8, 8)
),
candidates AS (
  SELECT communicator, rank, reference, reference_sync - first_sync AS shift FROM pairs
  UNION
  SELECT communicator, rank, reference, reference_sync FROM pairs WHERE $is_cut
  UNION
  SELECT communicator, rank, reference, -first_sync FROM pairs WHERE $is_cut
  UNION
  SELECT communicator, rank, reference, shift FROM pairs CROSS JOIN small_shifts WHERE first_sync + reference_sync IS NULL
),
corrected AS (
  SELECT
    communicator, rank, n, operation, kind, root, position, is_loose, is_sync,
    enter_ns + offset_ns AS enter_ns,
    exit_ns + offset_ns AS exit_ns
  FROM clocks
  JOIN collective_calls USING (rank)
),
compared AS (
  SELECT
    c.communicator, c.rank, c.shift,
    abs(own.exit_ns - other.exit_ns) AS distance_ns,
    CASE
      WHEN own.operation <> other.operation OR own.root <> other.root THEN TRUE
      WHEN own.is_loose OR other.is_loose THEN FALSE
      WHEN own.exit_ns < other.enter_ns THEN
        own.is_sync
        OR (own.kind = 'late_broadcast' AND other.root = other.rank)
        OR (own.kind = 'early_reduce' AND own.root = own.rank)
        OR (own.kind = 'early_scan' AND other.position < own.position)
      WHEN other.exit_ns < own.enter_ns THEN
        own.is_sync
        OR (own.kind = 'late_broadcast' AND own.root = own.rank)
        OR (own.kind = 'early_reduce' AND other.root = other.rank)
        OR (own.kind = 'early_scan' AND own.position < other.position)
    END AS breaks_rule,
    other.rank IS NOT NULL AS meets
  FROM candidates AS c
  JOIN corrected AS own ON own.communicator = c.communicator AND own.rank = c.rank
  LEFT JOIN corrected AS other
    ON other.communicator = c.communicator AND other.rank = c.reference AND other.n = own.n + c.shift
  WHERE own.n <= $sample AND c.shift IS NOT NULL AND c.rank <> c.reference
),
ranked AS (
  SELECT
    communicator, rank, shift,
    row_number() OVER (
      PARTITION BY communicator, rank
      ORDER BY
        -- Only a cut can leave two members with no call in common.
        NOT ($is_cut OR bool_or(meets)),
        count(CASE WHEN breaks_rule THEN 1 END)::DOUBLE / greatest(count(CASE WHEN meets THEN 1 END), 1),
        NOT bool_or(meets),
        CASE WHEN $is_cut THEN avg(distance_ns) END,
        abs(shift),
        shift
    ) AS place
  FROM compared
  GROUP BY communicator, rank, shift
)
SELECT communicator, rank, shift FROM ranked WHERE place = 1
