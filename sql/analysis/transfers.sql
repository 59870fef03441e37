-- Gives each message of one run the corrected times of its calls, and says whether it can be believed.
--
-- Input:  `message_ends`, which is `messages` with the calls at their ends, and `clocks`.
-- Result: for each message, its ends and times. `found_` is the call that waits for it: a probe that comes right before
--         its receive, or else the call that completes that. `fault` is
--   'unpaired'   the call that sends it or the one that receives it is not in the trace
--   'backwards'  it arrives before it is sent, or more than one in twenty of its channel do. A tracer that pairs one
--                message wrongly shifts all that follow, so the others on that channel are suspect too.
WITH placed AS (
  SELECT
    m.*,
    hash(src_rank, dst_rank, communicator, tag) AS channel,
    sender.offset_ns AS src_offset_ns,
    receiver.offset_ns AS dst_offset_ns,
    send_post_enter_ns + sender.offset_ns AS sent_ns
  FROM clocks AS sender
  RIGHT JOIN (clocks AS receiver RIGHT JOIN message_ends AS m ON m.dst_rank = receiver.rank) ON m.src_rank = sender.rank
),
judged AS (
  SELECT
    *,
    coalesce(recv_done_exit_ns + dst_offset_ns < sent_ns, FALSE) AS is_backwards,
    coalesce(is_probe(before_recv_call) AND before_recv_exit_ns + dst_offset_ns >= sent_ns, FALSE) AS is_probed
  FROM placed
),
suspect AS (
  SELECT channel FROM judged GROUP BY channel HAVING avg(is_backwards::INT) > 0.05
)
SELECT
  src_rank, src_thread, dst_rank, dst_thread, bytes, send_post_seq, send_done_seq, recv_post_seq, recv_done_seq,
  sent_ns,
  recv_post_enter_ns + dst_offset_ns AS posted_ns,
  send_done_enter_ns + src_offset_ns AS send_enter_ns,
  send_done_exit_ns + src_offset_ns AS send_exit_ns,
  is_synchronous(send_post_call) AS is_synchronous,
  is_poll(send_done_call) AS is_send_polled,
  CASE WHEN is_probed THEN recv_post_seq - 1 ELSE recv_done_seq END AS found_seq,
  CASE WHEN is_probed THEN before_recv_enter_ns ELSE recv_done_enter_ns END + dst_offset_ns AS found_enter_ns,
  CASE WHEN is_probed THEN before_recv_exit_ns ELSE recv_done_exit_ns END + dst_offset_ns AS found_exit_ns,
  CASE WHEN is_probed THEN is_poll(before_recv_call) ELSE is_poll(recv_done_call) END AS is_found_by_poll,
  CASE WHEN is_probed THEN before_recv_polling_ns ELSE recv_done_polling_ns END AS polling_ns,
  CASE
    WHEN sent_ns IS NULL OR recv_done_enter_ns IS NULL THEN 'unpaired'
    WHEN is_backwards OR suspect.channel IS NOT NULL THEN 'backwards'
  END AS fault
FROM suspect
RIGHT JOIN judged ON judged.channel = suspect.channel
