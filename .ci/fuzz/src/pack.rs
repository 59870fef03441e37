#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| burstlake_fuzz::pack(input));
