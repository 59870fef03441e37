-- Gives each message of one run the corrected times of its calls, and says whether it can be believed.
--
-- Input:  `messages` and `mpi_events` of one run, and `clocks`.
-- Result: for each message, its ends and times. `found_` is the call that waits for it: a probe that comes right before
--         its receive, or else the call that completes that. `fault` is
--   'unpaired'   the call that sends it or the one that receives it is not in the trace
--   'backwards'  it arrives before it is sent, or more than one in twenty of its channel do. A tracer that pairs one
--                message wrongly shifts all that follow, so the others on that channel are suspect too.
WITH calls AS (
  SELECT rank, thread, seq, call, enter_ns + offset_ns AS enter_ns, exit_ns + offset_ns AS exit_ns, polling_ns
  FROM clocks
  JOIN mpi_events USING (rank)
  WHERE kind IN ('point_to_point', 'completion')
),
timed AS (
  SELECT
    m.*,
    send_post.enter_ns AS sent_ns,
    is_synchronous(send_post.call) AS is_synchronous,
    recv_post.enter_ns AS posted_ns,
    is_poll(send_done.call) AS is_send_polled, send_done.enter_ns AS send_enter_ns, send_done.exit_ns AS send_exit_ns,
    recv_done.enter_ns AS recv_enter_ns, recv_done.exit_ns AS recv_exit_ns,
    coalesce(probe.seq, recv_done.seq) AS found_seq,
    coalesce(probe.enter_ns, recv_done.enter_ns) AS found_enter_ns,
    coalesce(probe.exit_ns, recv_done.exit_ns) AS found_exit_ns,
    is_poll(coalesce(probe.call, recv_done.call)) AS is_found_by_poll,
    CASE WHEN probe.seq IS NULL THEN recv_done.polling_ns ELSE probe.polling_ns END AS polling_ns,
    coalesce(recv_done.exit_ns < send_post.enter_ns, FALSE) AS is_backwards
  FROM messages AS m
  LEFT JOIN calls AS send_post
    ON send_post.rank = src_rank AND send_post.thread = src_thread AND send_post.seq = send_post_seq
  LEFT JOIN calls AS send_done
    ON send_done.rank = src_rank AND send_done.thread = src_thread AND send_done.seq = send_done_seq
  LEFT JOIN calls AS recv_post
    ON recv_post.rank = dst_rank AND recv_post.thread = dst_thread AND recv_post.seq = recv_post_seq
  LEFT JOIN calls AS recv_done
    ON recv_done.rank = dst_rank AND recv_done.thread = dst_thread AND recv_done.seq = recv_done_seq
  LEFT JOIN (SELECT * FROM calls WHERE is_probe(call)) AS probe
    ON probe.rank = dst_rank AND probe.thread = dst_thread AND probe.seq + 1 = recv_post_seq AND probe.exit_ns >= send_post.enter_ns
)
SELECT
  *,
  CASE
    WHEN sent_ns IS NULL OR recv_enter_ns IS NULL THEN 'unpaired'
    WHEN is_backwards OR avg(is_backwards::INT) OVER (PARTITION BY src_rank, dst_rank, communicator, tag) > 0.05 THEN 'backwards'
  END AS fault
FROM timed
