//! Properties of the two passes together.

use proptest::prelude::*;

use super::*;

/// Every record of every thread, or the error.
fn records(text: &[u8], workers: usize, block_bytes: usize, budget_bytes: usize) -> Result<Vec<String>, String> {
    let input =
        Input { prv_name: "t".to_owned(), prv: Box::new(std::io::Cursor::new(text.to_vec())), pcf: None, row: None };
    let options = ScanOptions { workers, block_bytes, budget_bytes, allow_truncated: true };
    let trace = Trace::read(input, options).map_err(|error| error.to_string())?;
    let mut replay = trace.replay();
    let mut records = vec![format!("{:?}", trace.definitions.counters), trace.checksum.clone()];
    for thread in 0..trace.definitions.threads.len() {
        replay.thread(thread, &mut |record| records.push(format!("{thread} {record:?}"))).unwrap();
    }
    Ok(records)
}

fn line() -> impl Strategy<Value = String> {
    prop_oneof![
        30 => "1:0:1:[12]:1:[0-9]{1,2}:[0-9]{2}:1",
        60 => "2:0:1:[12]:1:[0-9]{1,2}(:(5000000[12]:[0-5]|4200000[1-3]:-?[0-9]{1,12}|41999999:1|600000(01|18|19|23|05):[01]|50000304:[0-2])){1,4}\r?",
        20 => "3:0:1:1:1:[0-9]{2}:[0-9]{2}:0:1:2:1:[0-9]{2}:[0-9]{2}:8:[0-3]",
        4 => "(|#.{0,9}|c:1:1:2:1:2)",
    ]
}

proptest! {
    #![proptest_config(crate::seeded(64))]
    #[test]
    fn the_result_does_not_depend_on_blocks_threads_or_spills(
        lines in prop::collection::vec(line(), 1..80),
        damage in prop::option::weighted(0.3, (any::<prop::sample::Index>(), any::<u8>())),
        workers in 1..5usize,
        block_bytes in 1..300usize,
        budget_bytes in 0..500usize,
    ) {
        let mut text = format!("#Paraver (1/1/26 at 0:0):99_ns:0:1:2(1:1,1:1),0\n{}\n", lines.join("\n")).into_bytes();
        if let Some((place, byte)) = damage {
            *place.get_mut(&mut text) = byte;
        }
        prop_assert_eq!(records(&text, workers, block_bytes, budget_bytes), records(&text, 1, 1 << 20, 1 << 20));
    }
}
