-- The failed polls for messages that were not yet sent. Only the time inside those polls is waiting, and not the
-- time between them, which is useful.
--
-- In OTF2 each poll is a call, and all of one series reach back to the same time with their polling_ns. Elsewhere the
-- polls lie in the burst before the call that finds the message, and took what is not useful of it.
--
-- Input:  `transfers`, `clocks`, `mpi_events` and `bursts` of one run.
-- Result: a row for each message and each call with such polls in or before it, on corrected clocks
--   rank, thread, seq, cause_rank, cause_thread, cause_call_seq
--   found_seq             the call that finds the message
--   asked_ns, ended_ns    the first failed poll, and the send or that call
--   polled_ns, until_ns   the time in those polls, and when it ends
--   missed_ns             more time in those polls, which the trace counts as useful
--   in_call_ns            how long the call that finds the message waited itself
--   period_ns             from one poll to the next, if the trace counts many
--
-- $many_polls = 100
WITH series AS (
  SELECT
    dst_rank AS rank, dst_thread AS thread, found_seq, offset_ns, polling_ns, sent_ns,
    found_enter_ns - polling_ns AS asked_ns,
    least(sent_ns, found_enter_ns) AS ended_ns,
    greatest(least(sent_ns, found_exit_ns) - found_enter_ns, 0) AS in_call_ns,
    src_rank AS cause_rank, src_thread AS cause_thread, send_post_seq AS cause_call_seq
  FROM clocks
  JOIN transfers ON transfers.dst_rank = clocks.rank
  WHERE fault IS NULL AND is_found_by_poll AND polling_ns > 0 AND sent_ns > found_enter_ns - polling_ns
)
SELECT
  s.rank, s.thread, found_seq AS seq, cause_rank, cause_thread, cause_call_seq, found_seq, asked_ns, ended_ns,
  CASE
    WHEN b.failed_polls = 0 THEN 0
    ELSE floor((ended_ns - asked_ns) * least((duration_ns - useful_ns)::DOUBLE / s.polling_ns, 1.0))::BIGINT
  END AS polled_ns,
  ended_ns AS until_ns,
  floor((ended_ns - asked_ns) * coalesce(missed_ns, 0)::DOUBLE / s.polling_ns)::BIGINT AS missed_ns,
  in_call_ns,
  CASE WHEN b.failed_polls >= $many_polls THEN s.polling_ns / b.failed_polls END AS period_ns
FROM series AS s
JOIN bursts AS b ON b.rank = s.rank AND b.thread = s.thread AND b.next_call_seq = found_seq
JOIN mpi_events AS found ON found.rank = s.rank AND found.thread = s.thread AND found.seq = found_seq
UNION ALL
SELECT
  s.rank, s.thread, e.seq, cause_rank, cause_thread, cause_call_seq, found_seq, asked_ns, ended_ns,
  least(exit_ns + offset_ns, sent_ns) - (enter_ns + offset_ns) AS polled_ns,
  least(exit_ns + offset_ns, sent_ns) AS until_ns,
  0 AS missed_ns,
  0 AS in_call_ns,
  NULL AS period_ns
FROM series AS s
JOIN mpi_events AS e ON e.rank = s.rank AND e.thread = s.thread AND e.enter_ns - e.polling_ns = asked_ns - offset_ns
WHERE is_poll(call) AND e.seq < found_seq AND enter_ns + offset_ns < sent_ns
