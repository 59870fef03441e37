//! Chrome's JSON trace format, which Perfetto opens: a process for each rank, and a slice for each burst and call.

use std::io::Write;

use serde_json::{Map, Value, json};

use super::Job;
use crate::Result;
use crate::model::ThreadId;
use crate::model::timeline::{ORIGINS, Step, frames};

pub(super) fn write(job: &mut Job) -> Result<()> {
    let (subject, mut out) = (&job.subject, job.output.upload());
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let (mut id, mut separator) = (ThreadId::default(), "");
    let slice = |name: &str, category: &str, begin_ns: i64, end_ns: i64, args: Value| json!({"ph": "X", "name": name, "cat": category, "ts": begin_ns as f64 / 1e3, "dur": (end_ns - begin_ns) as f64 / 1e3, "args": args});
    subject.walk(&subject.definitions()?.threads, |step| {
        let mut event = match step {
            Step::Thread(thread) => {
                id = thread;
                json!({"ph": "M", "name": "process_name", "args": {"name": format!("rank {}", id.rank)}})
            }
            Step::Call(call) => slice(
                &call.name,
                "mpi",
                call.enter_ns,
                call.exit_ns.unwrap_or(call.enter_ns),
                json!({"site": call.site}),
            ),
            Step::Burst(burst) => {
                let counters = subject.counters.iter().zip(&burst.values.counters).filter_map(|(counter, value)| {
                    Some((
                        counter.column.clone(),
                        if counter.is_float { json!(f64::from_bits((*value)? as u64)) } else { json!((*value)?) },
                    ))
                });
                let mut args: Map<String, Value> = counters.collect();
                args.insert("origin".to_owned(), json!(ORIGINS[burst.values.origin]));
                args.insert("confidence".to_owned(), json!(burst.values.confidence));
                args.insert("next_site".to_owned(), json!(burst.next_site));
                let frame = burst.next_site.as_deref().and_then(|site| frames(site).next());
                let name = frame.and_then(|(function, place)| Some(function).filter(|name| !name.is_empty()).or(place));
                slice(name.unwrap_or("burst"), "burst", burst.begin_ns, burst.end_ns, args.into())
            }
        };
        (event["pid"], event["tid"]) = (json!(id.rank), json!(id.thread));
        Ok(writeln!(out, "{}{event}", std::mem::replace(&mut separator, ","))?)
    })?;
    out.write_all(b"]}\n")?;
    out.finish()
}
