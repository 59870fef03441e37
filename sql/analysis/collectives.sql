-- Pairs up one run's blocking collectives: a member's k-th call of a kind on a communicator meets the others' k-th.
--
-- Input:  `mpi_events` and `communicators` of one run, and $ranks.
-- Result: a row for each call in which a rank can wait
--   kind        the wait state that it can have
--   instance    the same for all members' calls
--   is_paired   every member made this call equally often; if not, the k-th calls need not belong together
--   is_world_sync  no rank can leave it before all have entered
WITH calls AS (
  SELECT
    rank, thread, seq, call, communicator, enter_ns, exit_ns,
    coalesce(root = rank, FALSE) AS is_root,
    collective_wait(call) AS kind
  FROM mpi_events
  WHERE kind = 'collective'
),
members AS (
  SELECT communicator, rank, position, count(*) OVER (PARTITION BY communicator) AS size FROM communicators
),
numbered AS (
  SELECT
    calls.*,
    position,
    size,
    row_number() OVER (PARTITION BY calls.communicator, call, calls.rank ORDER BY enter_ns, thread, seq) AS k
  FROM members
  JOIN calls ON calls.communicator = members.communicator AND calls.rank = members.rank
  WHERE kind IS NOT NULL AND size > 1
)
SELECT
  rank, thread, seq, kind, position, is_root, enter_ns, exit_ns,
  hash(communicator, call, k) AS instance,
  count(*) OVER (PARTITION BY communicator, call) = size * max(k) OVER (PARTITION BY communicator, call) AS is_paired,
  size = $ranks AND kind IN ('wait_at_barrier', 'wait_at_nxn') AS is_world_sync
FROM numbered
