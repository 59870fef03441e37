-- The bursts of `windowed` without each thread's start-up and shut-down.
SELECT * FROM windowed WHERE is_between_calls(prev_call, next_call)
