-- Finds for each collective call the member that it waited for last.
--
-- Each call is a row as one that may keep others waiting, and a row as one that may wait. These are put in a line in
-- which a call can wait for those before it: by position for a scan, and by time for a loose call, which has not waited
-- for anybody who entered after it returned. In an inter-communicator, each side waits for the other.
--
-- Input:  `collectives` and `clocks`.
-- Result: a row for each call that can wait, in the shape that wait_states.sql takes.
WITH corrected AS (
  SELECT
    rank, thread, seq, wait_seq, kind, position, side, is_loose, is_needed, instance,
    enter_ns + offset_ns AS enter_ns,
    wait_enter_ns + offset_ns AS wait_enter_ns,
    exit_ns + offset_ns AS exit_ns,
    fault IS NULL AND NOT is_polled AND needs_others AS can_wait
  FROM clocks
  JOIN collectives USING (rank)
  WHERE fault IS NULL OR fault NOT IN ('unknown', 'unpaired')
),
roles (is_waiting) AS (
  VALUES (TRUE), (FALSE)
),
lined_up AS (
  SELECT
    *,
    coalesce(CASE WHEN is_waiting THEN 1 - side ELSE side END, 0) AS awaited_side,
    CASE
      WHEN kind = 'early_scan' THEN position
      WHEN NOT is_waiting THEN enter_ns
      WHEN is_loose THEN exit_ns
    END AS place
  FROM roles
  CROSS JOIN corrected
  WHERE CASE WHEN is_waiting THEN can_wait ELSE is_needed END
),
awaiting AS (
  SELECT
    *,
    max(CASE WHEN NOT is_waiting THEN enter_ns END) OVER (PARTITION BY instance, awaited_side ORDER BY place NULLS LAST) AS awaited_ns
  FROM lined_up
)
SELECT
  own.rank, own.thread, own.wait_seq AS seq, own.kind,
  own.wait_enter_ns AS begin_ns, least(own.awaited_ns, own.exit_ns) - own.wait_enter_ns AS wait_ns, 0 AS polled_ns,
  late.rank AS cause_rank, late.thread AS cause_thread, late.seq AS cause_call_seq, NULL::BIGINT AS cause_partition
FROM awaiting AS own
JOIN corrected AS late
  ON late.instance = own.instance AND late.enter_ns = own.awaited_ns AND coalesce(late.side, 0) = own.awaited_side
WHERE own.is_waiting AND late.is_needed AND (own.kind <> 'early_scan' OR late.position < own.position)
