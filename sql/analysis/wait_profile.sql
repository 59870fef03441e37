-- wait_profile: waiting estimated from a count, a sum and a minimum, after Mao et al. (EuroMPI 2014).
-- The shortest call of a kind and size is taken to hold no waiting, and all time beyond it to be waiting.
--
-- Example: SELECT call, sum(wait_ns) FROM wait_profile GROUP BY call
--
-- Input:  `mpi_events` of the traces, and `call_profile` of the runs that were only counted.
-- Result: run, rank, call, size_class (floor of log2 of the bytes), kind, calls, total_ns, min_ns and wait_ns.
--         `kind` and `wait_ns` are NULL for the calls that the estimate does not cover.
WITH traced AS (
  SELECT
    *,
    CASE kind WHEN 'collective' THEN coalesce(bytes_received, 0) ELSE coalesce(bytes_received, bytes_sent) END AS bytes
  FROM mpi_events
  WHERE exit_ns IS NOT NULL
),
counted AS (
  SELECT
    run,
    rank,
    call,
    CASE WHEN bytes IS NOT NULL THEN floor(log2(greatest(bytes, 1)) + 1e-9)::INT END AS size_class,
    kind <> 'collective' AND bytes_received IS NOT NULL AS receives,
    count(*) AS calls,
    sum(exit_ns - enter_ns) AS total_ns,
    min(exit_ns - enter_ns) AS min_ns
  FROM traced
  GROUP BY 1, 2, 3, 4, 5
  UNION ALL
  SELECT run, rank, call, size_class, receives, calls, total_ns, min_ns FROM call_profile
),
profile AS (
  SELECT
    run, rank, call, size_class,
    CASE
      WHEN collective_wait(call) IN ('wait_at_barrier', 'wait_at_nxn') AND NOT is_immediate(call) THEN collective_wait(call)
      WHEN receives AND NOT is_poll(call) THEN 'late_sender'
    END AS kind,
    calls, total_ns, min_ns
  FROM counted
)
SELECT
  *,
  total_ns - calls * CASE
    WHEN kind = 'late_sender' THEN min_ns
    -- In a collective some rank always comes last, so the shortest call of any rank is the better floor.
    WHEN kind IS NOT NULL THEN min(min_ns) OVER (PARTITION BY run, call, size_class)
  END AS wait_ns
FROM profile
