-- Pairs up one run's collectives: a member's k-th call of an operation on a communicator meets the others' k-th.
-- In a cut trace, k counts from the first collective that every member enters within it.
--
-- Input:  `collective_calls`, `collective_shifts` and `lifecycle` of one run, $ranks, $duration_ns and $is_cut.
-- Result: the rows of `collective_calls`, with
--   instance       the same for all members' calls
--   is_needed      others can wait for it
--   needs_others   it can wait for those
--   is_world_sync  no rank can leave it before all have entered
--   fault          why its wait is not known
--     'unknown'      the trace does not name its communicator
--     'unpaired'     a member that reached MPI_Finalize made fewer, so the k-th calls need not belong together
--     'unfinished'   the trace ends before a member that it may wait for has entered
--     'rootless'     the trace does not show the root
--     'uncompleted'  it is non-blocking, and the trace does not show which call completes it
WITH shifted AS (
  SELECT
    calls.*,
    n + coalesce(shift, 0) - max(coalesce(shift, 0)) OVER (PARTITION BY calls.communicator) AS common_n,
    finalized.rank IS NOT NULL AS has_finalized
  FROM (SELECT DISTINCT rank FROM lifecycle WHERE is_finalize) AS finalized
  RIGHT JOIN (
    collective_shifts AS shifts RIGHT JOIN collective_calls AS calls ON shifts.communicator = calls.communicator AND shifts.rank = calls.rank
  ) ON finalized.rank = calls.rank
),
numbered AS (
  SELECT
    *,
    -- The members that lack it entered it before the trace began.
    common_n <= 0 AS is_before_common,
    CASE
      WHEN common_n <= 0 THEN common_n
      ELSE count(CASE WHEN common_n > 0 THEN 1 END) OVER (PARTITION BY communicator, operation, rank ORDER BY n)
    END AS k
  FROM shifted
),
gathered AS (
  SELECT
    *,
    count(*) OVER instance AS present,
    row_number() OVER (instance ORDER BY position) = position + 1 AS has_all_before,
    count(CASE WHEN has_finalized THEN 1 END) OVER instance AS present_finalized,
    CASE WHEN min(root) OVER instance = max(root) OVER instance THEN min(root) OVER instance END AS stated_root,
    CASE kind WHEN 'late_broadcast' THEN bytes_sent > 0 ELSE bytes_received > 0 END AS acts_as_root
  FROM numbered
  WINDOW instance AS (PARTITION BY communicator, operation, k)
),
rooted AS (
  SELECT
    *,
    -- Where no call names the root, it is the only member that sends, or that receives.
    coalesce(stated_root = rank, acts_as_root AND count(CASE WHEN acts_as_root THEN 1 END) OVER instance = 1, FALSE) AS is_root
  FROM gathered
  WINDOW instance AS (PARTITION BY communicator, operation, k)
),
finalized_members AS (
  SELECT communicator, count(*) AS finalized
  FROM communicators
  WHERE rank IN (SELECT rank FROM lifecycle WHERE is_finalize)
  GROUP BY communicator
),
judged AS (
  SELECT
    rooted.*,
    bool_or(is_root) OVER (PARTITION BY rooted.communicator, operation, k) AS has_root,
    bool_or(NOT is_before_common AND present_finalized < coalesce(finalized, 0))
      OVER (PARTITION BY rooted.communicator, operation) AS is_unpaired
  FROM finalized_members
  RIGHT JOIN rooted ON finalized_members.communicator = rooted.communicator
)
SELECT
  rank, thread, seq, kind, position, side, is_loose, is_polled, enter_ns, wait_seq, wait_enter_ns, exit_ns,
  NOT is_empty AND CASE kind WHEN 'late_broadcast' THEN is_root ELSE NOT (has_counts AND bytes_sent IS NOT DISTINCT FROM 0) END AS is_needed,
  NOT is_empty AND CASE kind WHEN 'late_broadcast' THEN NOT is_root WHEN 'early_reduce' THEN is_root ELSE TRUE END AS needs_others,
  hash(communicator, operation, k) AS instance,
  is_sync AND size = $ranks AS is_world_sync,
  CASE
    WHEN communicator IS NULL THEN 'unknown'
    WHEN is_unpaired THEN 'unpaired'
    WHEN wait_seq IS NULL THEN 'uncompleted'
    WHEN is_before_common THEN NULL
    WHEN present = size THEN CASE WHEN kind IN ('late_broadcast', 'early_reduce') AND NOT has_root THEN 'rootless' END
    WHEN (kind = 'late_broadcast' AND has_root) OR (kind = 'early_scan' AND has_all_before) THEN NULL
    -- A cut takes the same time from all, so whoever is missing did not enter while this call lasted.
    WHEN $is_cut AND exit_ns < $duration_ns THEN NULL
    ELSE 'unfinished'
  END AS fault
FROM judged
