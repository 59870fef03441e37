-- Lists each member's part in one run's collectives, blocking or not.
--
-- Input:  `mpi_events`, `collective_requests` and `communicators` of one run. Without $has_sizes, the tracer gives every
--         collective 0 bytes.
-- Result: a row for each call that starts a collective in which a rank can wait
--   kind       the wait state that it can have
--   operation  the same for calls that can meet
--   wait_seq, wait_enter_ns, exit_ns  of the call that waits, which for a non-blocking one is the call that completes it
--   is_loose   it may return before a member that its kind waits for has entered
--   is_empty   it has no payload
--   is_sync    no member can leave it before all have entered
--   n          its place among the member's collectives on the communicator
WITH completed AS (
  SELECT r.*, done.call AS done_call, done.enter_ns, done.exit_ns
  FROM collective_requests AS r
  JOIN mpi_events AS done ON (done.rank, done.thread, done.seq) = (r.rank, r.thread, r.done_seq)
),
calls AS (
  SELECT
    e.rank, e.thread, e.seq, e.enter_ns,
    collective_wait(e.call) AS kind,
    collective_operation(e.call) AS operation,
    has_counts(e.call) AS has_counts,
    is_immediate(e.call) AS is_immediate,
    coalesce(is_poll(c.done_call), FALSE) AS is_polled,
    coalesce(c.communicator, e.communicator) AS communicator,
    coalesce(c.root, e.root) AS root,
    coalesce(c.bytes_sent, e.bytes_sent) AS bytes_sent,
    coalesce(c.bytes_received, e.bytes_received) AS bytes_received,
    CASE WHEN is_immediate(e.call) THEN c.done_seq ELSE e.seq END AS wait_seq,
    CASE WHEN is_immediate(e.call) THEN c.enter_ns ELSE e.enter_ns END AS wait_enter_ns,
    CASE WHEN is_immediate(e.call) THEN c.exit_ns ELSE e.exit_ns END AS exit_ns
  FROM completed AS c
  RIGHT JOIN mpi_events AS e ON (c.rank, c.thread, c.post_seq) = (e.rank, e.thread, e.seq)
  WHERE e.kind = 'collective'
),
members AS (
  SELECT communicator, rank, position, side, count(*) OVER (PARTITION BY communicator) AS size FROM communicators
),
placed AS (
  SELECT
    calls.*, position, side, size,
    $has_sizes AND kind <> 'wait_at_barrier' AND (bytes_sent = 0 AND bytes_received = 0) IS TRUE AS is_empty,
    has_counts OR is_immediate OR side IS NOT NULL
      OR (kind <> 'wait_at_barrier' AND (bytes_sent = 0 AND bytes_received = 0) IS TRUE) AS is_loose
  FROM members
  RIGHT JOIN calls ON calls.communicator = members.communicator AND calls.rank = members.rank
  -- A communicator that lists no members is the caller alone.
  WHERE kind IS NOT NULL AND (size > 1 OR calls.communicator IS NULL)
)
SELECT
  *,
  kind IN ('wait_at_barrier', 'wait_at_nxn') AND NOT is_loose AS is_sync,
  row_number() OVER (PARTITION BY communicator, rank ORDER BY enter_ns, thread, seq)::BIGINT AS n
FROM placed
