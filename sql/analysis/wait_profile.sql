-- wait_profile: waiting estimated from a count, a sum and a minimum, after Mao et al. (EuroMPI 2014).
-- The shortest call of a kind and size is taken to hold no waiting, and all time beyond it to be waiting.
--
-- Example: SELECT call, sum(wait_ns) FROM wait_profile GROUP BY call
--
-- Result: run, rank, call, size_class (floor of log2 of the bytes), kind, calls, total_ns, min_ns and wait_ns.
WITH profile AS (
  SELECT
    run,
    rank,
    call,
    floor(log2(greatest(coalesce(bytes_received, 0), 1)) + 1e-9)::INT AS size_class,
    CASE
      WHEN call = 'MPI_Barrier' THEN 'wait_at_barrier'
      WHEN kind = 'collective' THEN 'wait_at_nxn'
      ELSE 'late_sender'
    END AS kind,
    count(exit_ns) AS calls,
    sum(exit_ns - enter_ns) AS total_ns,
    min(exit_ns - enter_ns) AS min_ns
  FROM mpi_events
  WHERE call IN (
      'MPI_Barrier', 'MPI_Allreduce', 'MPI_Allgather', 'MPI_Allgatherv', 'MPI_Alltoall', 'MPI_Reduce_scatter',
      'MPI_Reduce_scatter_block'
    )
    OR (kind <> 'collective' AND bytes_received IS NOT NULL AND call NOT LIKE 'MPI\_Test%')
  GROUP BY 1, 2, 3, 4, 5
)
SELECT
  *,
  -- In a collective some rank always comes last, so the shortest call of any rank is the better floor.
  total_ns - calls * CASE kind WHEN 'late_sender' THEN min_ns ELSE min(min_ns) OVER (PARTITION BY run, call, size_class) END AS wait_ns
FROM profile
