//! Makes a Paraver trace in a few lines.

use std::fmt::Write;

use proptest::prelude::*;

use crate::sandbox::Sandbox;

pub const SEND: u64 = 1;
pub const RECV: u64 = 2;
pub const ISEND: u64 = 3;
pub const IRECV: u64 = 4;
pub const WAIT: u64 = 5;
pub const BCAST: u64 = 7;
pub const ALLREDUCE: u64 = 10;
pub const INIT: u64 = 31;
pub const FINALIZE: u64 = 32;
pub const NO_SITE: u64 = 0;

#[derive(Clone, Debug)]
pub struct Prv {
    counters: Vec<String>,
    /// For each rank, the time now and the entry of its last call.
    clocks: Vec<(u64, u64)>,
    lines: Vec<(u64, String)>,
}

impl Prv {
    pub fn new(ranks: usize, counters: &[&str]) -> Self {
        Self {
            counters: counters.iter().map(|name| name.to_string()).collect(),
            clocks: vec![(0, 0); ranks],
            lines: Vec::new(),
        }
    }

    /// A burst of 100 ns with these counter values, then a call of 10 ns from line `site` of `app.c`.
    pub fn burst(&mut self, rank: usize, values: &[u64], call: u64, site: u64) -> &mut Self {
        self.timed(rank, (100, 10), values, call, site)
    }

    pub fn timed(
        &mut self,
        rank: usize,
        (burst_ns, call_ns): (u64, u64),
        values: &[u64],
        call: u64,
        site: u64,
    ) -> &mut Self {
        let (begin, place) = (self.clocks[rank].0, format!("0:1:{}:1", rank + 1));
        let (enter, exit) = (begin + burst_ns, begin + burst_ns + call_ns);
        let readings = |values: &mut dyn Iterator<Item = u64>| {
            values.zip(42000001..).map(|(v, id)| format!(":{id}:{v}")).collect::<String>()
        };
        let (kind, details) = match call {
            BCAST..=18 => (50000002, ":50100004:1"),
            INIT | FINALIZE => (50000003, ""),
            _ => (50000001, ""),
        };
        let (work, overhead) = (readings(&mut values.iter().copied()), readings(&mut values.iter().map(|_| 1)));
        self.lines.push((begin, format!("1:{place}:{begin}:{enter}:1")));
        self.lines.push((enter, format!("2:{place}:{enter}:{kind}:{call}{details}{work}:80000001:{site}")));
        self.lines.push((exit, format!("2:{place}:{exit}:{kind}:0{overhead}")));
        self.clocks[rank] = (exit, enter);
        self
    }

    /// Events such as `50000304:0`, so long before the rank's last call.
    pub fn before_call(&mut self, rank: usize, before_ns: u64, events: &str) -> &mut Self {
        let time_ns = self.clocks[rank].1 - before_ns;
        self.lines.push((time_ns, format!("2:0:1:{}:1:{time_ns}:{events}", rank + 1)));
        self
    }

    pub fn ingested(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        self.save(&sandbox, "t");
        sandbox.ok(&["ingest", "t.prv"]);
        sandbox
    }

    /// The same, with a call path such as `solve:2 main:10` for some sites: functions and their lines in `app.c`.
    pub fn ingested_with_sites(&self, paths: &[(u64, &str)]) -> Sandbox {
        let mut text = self.text();
        let mut labels = [(); 2].map(|()| String::new());
        let mut value = 100;
        for (site, path) in paths {
            let mut events = String::new();
            for (frame, level) in path.split(' ').zip(1..) {
                let (function, line) = frame.rsplit_once(':').unwrap();
                value += 1;
                events += &format!(":7000000{level}:{value}:8000000{level}:{value}");
                writeln!(labels[0], "{value} {function}").unwrap();
                writeln!(labels[1], "{value} app.c:{line}").unwrap();
            }
            text = text.replace(&format!(":80000001:{site}\n"), &format!("{events}\n"));
        }
        let [functions, lines] = labels;
        let callers = "EVENT_TYPE\n0 70000001 Caller\n0 70000002 Caller\n0 70000003 Caller\nVALUES";
        let pcf = self.pcf().replace("0 80000001 Caller line\n", "0 80000001 Line\n0 80000002 Line\n0 80000003 Line\n");
        let sandbox = Sandbox::new();
        sandbox.write("t.prv", text);
        sandbox.write("t.pcf", format!("{pcf}{lines}\n{callers}\n{functions}"));
        sandbox.ok(&["ingest", "t.prv"]);
        sandbox
    }

    /// Makes so much of the rank's last burst idle, as the export of a recording does with its failed polls.
    pub fn idle(&mut self, rank: usize, idle_ns: u64) -> &mut Self {
        let state = format!("1:0:1:{}:1:", rank + 1);
        let (begin, line) = self.lines.iter_mut().rfind(|(_, line)| line.starts_with(&state)).unwrap();
        let enter = self.clocks[rank].1;
        let resume = *begin + 1 + idle_ns;
        *line = format!("{state}{begin}:{}:1", *begin + 1);
        self.lines.push((resume, format!("{state}{resume}:{enter}:1")));
        self
    }

    /// A message from the last call of one rank to the last call of another.
    pub fn message(&mut self, from: usize, to: usize, tag: u64, bytes: u64) -> &mut Self {
        let [send, receive] =
            [from, to].map(|rank| format!("0:1:{}:1:{}:{}", rank + 1, self.clocks[rank].1, self.clocks[rank].0));
        self.lines.push((self.clocks[from].0, format!("3:{send}:{receive}:{bytes}:{tag}")));
        self
    }

    pub fn text(&self) -> String {
        let (ranks, end) = (self.clocks.len(), self.clocks.iter().map(|clock| clock.0).max().unwrap());
        let members: String = (1..=ranks).map(|task| format!(":{task}")).collect();
        let tasks = vec!["1:1"; ranks].join(",");
        let mut text =
            format!("#Paraver (01/01/2026 at 00:00):{end}_ns:0:1:{ranks}({tasks}),1\nc:1:1:{ranks}{members}\n");
        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by_key(|line| line.0);
        lines.iter().for_each(|line| writeln!(text, "{}", line.1).unwrap());
        text
    }

    pub fn pcf(&self) -> String {
        let counters: String =
            self.counters.iter().zip(42000001..).map(|(name, id)| format!("7 {id} {name} [text]\n")).collect();
        let sites: String = (1..100).map(|line| format!("{line} app.c:{line} [app.c:{line}, app]\n")).collect();
        format!("EVENT_TYPE\n{counters}\nEVENT_TYPE\n0 80000001 Caller line\nVALUES\n{sites}")
    }

    pub fn save(&self, sandbox: &Sandbox, name: &str) {
        sandbox.write(&format!("{name}.prv"), self.text());
        sandbox.write(&format!("{name}.pcf"), self.pcf());
    }
}

/// Saves records of one rank as written by hand, with the counters A, B and C as types 42000001 to 42000003.
pub fn by_hand(sandbox: &Sandbox, threads: u32, records: &str) {
    let records: String = records.split_whitespace().map(|record| format!("{record}\n")).collect();
    let records = records.replace('A', "42000001").replace('B', "42000002").replace('C', "42000003");
    sandbox.write("t.prv", format!("#Paraver (01/01/26 at 00:00):1_ns:0:1:1({threads}:1),0\n{records}"));
    sandbox.write("t.pcf", Prv::new(1, &["A", "B", "C"]).pcf());
}

/// A step of a program on three ranks: what happens, between whom, the work before it, and its timing.
pub type Step = (u8, usize, u64, (u64, u64));

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..4u8, 0..3usize, 0..50_000u64, (0..3000u64, 1..50u64)), 8..40)
}

/// A run of `steps` in which counter number k counts `factors[k]` times the work.
pub fn program(steps: &[Step], counters: &[&str], factors: &[u64]) -> Prv {
    let mut prv = Prv::new(3, counters);
    let first = (0, 0, 9, (5, 5));
    for &(kind, rank, work, timing) in std::iter::once(&first).chain(steps) {
        let values: Vec<u64> = factors.iter().map(|factor| factor * work * timing.0.min(1)).collect();
        if kind == 0 {
            (0..3).for_each(|rank| _ = prv.timed(rank, timing, &values, ALLREDUCE, 1));
        } else {
            let peer = (rank + 1) % 3;
            prv.timed(rank, timing, &values, SEND, 2).timed(peer, timing, &values, RECV, 3).message(
                rank,
                peer,
                kind.into(),
                64,
            );
        }
    }
    prv
}
