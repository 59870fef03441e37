//! Chrome's JSON trace format, which Perfetto opens.
//!
//! Each rank is a process. Each thread has a track for its bursts and calls, and one for its regions, because a burst
//! can begin in one function and end in another.

use std::io::Write;

use serde_json::{Map, Value, json};

use super::Job;
use crate::Result;
use crate::lake::{Disputes, RunCounter};
use crate::model::timeline::{Burst, Call, ORIGINS, Region, Step, frames};
use crate::model::{Definitions, RegionKind, ThreadId, ThreadKind};

/// The format's times are in microseconds.
const NS_PER_US: f64 = 1e3;
const TRACKS_PER_THREAD: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Track {
    Bursts,
    Regions,
}

struct Writer<'a, W> {
    out: W,
    definitions: &'a Definitions,
    /// That of the last event.
    track: Option<(ThreadId, Track)>,
    tid: usize,
    separator: &'static str,
}

impl<W: Write> Writer<'_, W> {
    /// Sends the events that follow to a track, and names it if it is a new one.
    fn go_to(&mut self, id: ThreadId, track: Track) -> Result<()> {
        if self.track.replace((id, track)) == Some((id, track)) {
            return Ok(());
        }
        let threads = &self.definitions.threads;
        let place = threads.partition_point(|thread| thread.id < id);
        // Perfetto takes the id 0 for the process's own id, and that for its main thread. So ids begin above both.
        self.tid = self.definitions.ranks + TRACKS_PER_THREAD * place + track as usize;
        let name = match (track, threads.get(place).map(|thread| thread.kind)) {
            (Track::Regions, Some(ThreadKind::Gpu)) => format!("stream {}", id.thread),
            (Track::Regions, _) => format!("thread {} regions", id.thread),
            (Track::Bursts, _) => format!("thread {}", id.thread),
        };
        if (id.thread, track) == (0, Track::Bursts) {
            self.write(json!({"ph": "M", "name": "process_name", "args": {"name": format!("rank {}", id.rank)}}))?;
        }
        self.write(json!({"ph": "M", "name": "thread_name", "args": {"name": name}}))
    }

    fn write(&mut self, mut event: Value) -> Result<()> {
        event["pid"] = json!(self.track.map(|(id, _)| id.rank));
        event["tid"] = json!(self.tid);
        writeln!(self.out, "{}{event}", self.separator)?;
        self.separator = ",";
        Ok(())
    }
}

pub(super) fn write(job: &mut Job) -> Result<()> {
    let subject = &job.subject;
    let definitions = subject.definitions()?;
    let mut writer = Writer { out: job.output.upload(), definitions: &definitions, track: None, tid: 0, separator: "" };
    writer.out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    subject.walk(&definitions.threads, |step| match step {
        Step::Thread(thread) => writer.go_to(thread, Track::Bursts),
        Step::Call(call) => writer.write(call_slice(&call)),
        Step::Burst(burst) => writer.write(burst_slice(&burst, &subject.counters, &job.disputes)),
    })?;
    // Where each open region ends, the outermost first.
    let mut ends_ns: Vec<i64> = Vec::new();
    for region in subject.regions()? {
        let region = region?;
        ends_ns.truncate(region.depth);
        let end_ns = region.exit_ns.or(ends_ns.last().copied()).unwrap_or(definitions.duration_ns);
        ends_ns.push(end_ns);
        writer.go_to(region.thread, Track::Regions)?;
        writer.write(region_slice(&region, end_ns, &subject.run.counters))?;
    }
    writer.out.write_all(b"]}\n")?;
    writer.out.finish()
}

fn region_slice(region: &Region, end_ns: i64, counters: &[RunCounter]) -> Value {
    let mut args = counter_args(counters, &region.counters);
    args.insert("file".to_owned(), json!(region.file));
    args.insert("line".to_owned(), json!(region.line));
    if region.exit_ns.is_none() {
        args.insert("exit".to_owned(), json!("not traced"));
    }
    slice(&region.name, RegionKind::NAMES[region.kind as usize], region.enter_ns, end_ns, args.into())
}

fn counter_args(counters: &[RunCounter], values: &[Option<i64>]) -> Map<String, Value> {
    let mut args = Map::new();
    for (counter, &value) in counters.iter().zip(values) {
        let Some(value) = value else { continue };
        let value = if counter.is_float { json!(f64::from_bits(value as u64)) } else { json!(value) };
        args.insert(counter.column.clone(), value);
    }
    args
}

fn call_slice(call: &Call) -> Value {
    let exit_ns = call.exit_ns.unwrap_or(call.enter_ns);
    slice(&call.name, "mpi", call.enter_ns, exit_ns, json!({"site": call.site}))
}

fn burst_slice(burst: &Burst, counters: &[RunCounter], disputes: &Disputes) -> Value {
    let mut args = counter_args(counters, &burst.values.counters);
    if !disputes.is_empty() {
        args.insert("disputed".to_owned(), json!(disputes.columns().collect::<Vec<_>>().join(", ")));
    }
    args.insert("origin".to_owned(), json!(ORIGINS[burst.values.origin]));
    args.insert("confidence".to_owned(), json!(burst.values.confidence));
    args.insert("next_site".to_owned(), json!(burst.next_site));
    let innermost = burst.next_site.as_deref().and_then(|site| frames(site).next());
    let name = innermost.and_then(|frame| if frame.function.is_empty() { frame.place } else { Some(frame.function) });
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
