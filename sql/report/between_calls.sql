-- The bursts of `pictured` without each thread's start-up and shut-down.
SELECT * FROM pictured WHERE is_between_calls(prev_call, next_call)
