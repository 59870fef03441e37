-- The bursts of `pictured` without each thread's start-up and shut-down.
SELECT * FROM pictured WHERE (prev_call IS NULL) = (next_call IS NULL)
