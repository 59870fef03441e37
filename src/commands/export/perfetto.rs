//! Chrome's JSON trace format, which Perfetto opens: a process for each rank, and a slice for each burst and call.

use std::io::Write;

use serde_json::{Map, Value, json};

use super::Job;
use crate::Result;
use crate::lake::RunCounter;
use crate::model::ThreadId;
use crate::model::timeline::{Burst, Call, ORIGINS, Step, frames};

/// The format's times are in microseconds.
const NS_PER_US: f64 = 1e3;

pub(super) fn write(job: &mut Job) -> Result<()> {
    let subject = &job.subject;
    let mut out = job.output.upload();
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut id = ThreadId::default();
    let mut separator = "";
    subject.walk(&subject.definitions()?.threads, |step| {
        let mut event = match step {
            Step::Thread(thread) => {
                id = thread;
                json!({"ph": "M", "name": "process_name", "args": {"name": format!("rank {}", id.rank)}})
            }
            Step::Call(call) => call_slice(&call),
            Step::Burst(burst) => burst_slice(&burst, &subject.counters),
        };
        event["pid"] = json!(id.rank);
        event["tid"] = json!(id.thread);
        writeln!(out, "{separator}{event}")?;
        separator = ",";
        Ok(())
    })?;
    out.write_all(b"]}\n")?;
    out.finish()
}

fn call_slice(call: &Call) -> Value {
    let exit_ns = call.exit_ns.unwrap_or(call.enter_ns);
    slice(&call.name, "mpi", call.enter_ns, exit_ns, json!({"site": call.site}))
}

fn burst_slice(burst: &Burst, counters: &[RunCounter]) -> Value {
    let mut args = Map::new();
    for (counter, &value) in counters.iter().zip(&burst.values.counters) {
        let Some(value) = value else { continue };
        let value = if counter.is_float { json!(f64::from_bits(value as u64)) } else { json!(value) };
        args.insert(counter.column.clone(), value);
    }
    args.insert("origin".to_owned(), json!(ORIGINS[burst.values.origin]));
    args.insert("confidence".to_owned(), json!(burst.values.confidence));
    args.insert("next_site".to_owned(), json!(burst.next_site));
    let innermost = burst.next_site.as_deref().and_then(|site| frames(site).next());
    let name = innermost.and_then(|(function, place)| if function.is_empty() { place } else { Some(function) });
    slice(name.unwrap_or("burst"), "burst", burst.begin_ns, burst.end_ns, args.into())
}

fn slice(name: &str, category: &str, begin_ns: i64, end_ns: i64, args: Value) -> Value {
    json!({
        "ph": "X",
        "name": name,
        "cat": category,
        "ts": begin_ns as f64 / NS_PER_US,
        "dur": (end_ns - begin_ns) as f64 / NS_PER_US,
        "args": args,
    })
}
