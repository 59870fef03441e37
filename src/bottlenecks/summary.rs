//! Once the program has ended: its hottest loops over all ranks, each with its verdict.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::catalog::{KnownLoop, LoopId};
use super::coverage::Coverage;
use super::reference::ratio;
use super::verdict::Judgement;
use super::{BURSTS_BEFORE_VISIT, MIN_BURST_NS, Study, files_in, read};
use crate::columnar::percent;
use crate::formats::probe::sums::{Bursts, Samples};
use crate::runtime::{readable_time, unknown_name};
use crate::{Error, Result, Warning, WarningKind};

/// Code that cannot be searched for loops gets a warning if it has this share of the time.
const MUCH_OPAQUE: f64 = 0.02;
/// So do the threads that are not sampled, if they work this much beside those that are.
const MUCH_OF_OTHER_THREADS: f64 = 0.25;

const UNDER_RDMA: &str = "no variant was run, because a fork could corrupt the memory that an RDMA card uses; run on one \
                          node without that card, or with verbs set RDMAV_FORK_SAFE=1";

const OTHER_BURSTS: &str =
    "most of its time is in other bursts than those that were tried: after another call, or at another pace";

pub(crate) struct HotLoop<'a> {
    pub known: &'a KnownLoop,
    /// Of the main threads' processor time between calls.
    pub time_share: f64,
    /// The most that one rank spends in it, with its waits for a core, over the length of the run.
    pub run_share: f64,
    pub judgement: Judgement,
}

#[derive(Default)]
struct Totals {
    compute_ns: u64,
    other_threads_ns: u64,
    /// The most that one rank has of each.
    longest_compute_ns: u64,
    longest_span_ns: u64,
    pauses_ns: Vec<Range<u64>>,
    loops: BTreeMap<LoopId, LoopTotal>,
    opaque_ns: BTreeMap<String, u64>,
}

impl Totals {
    /// How long the run would have been without children. While any rank has some, the others are taken to wait.
    fn run_ns(&mut self) -> u64 {
        self.pauses_ns.sort_by_key(|pause| pause.start);
        let (mut paused_ns, mut end_ns) = (0, 0);
        for pause in &self.pauses_ns {
            paused_ns += pause.end.saturating_sub(pause.start.max(end_ns));
            end_ns = end_ns.max(pause.end);
        }
        self.longest_span_ns.saturating_sub(paused_ns).max(self.longest_compute_ns)
    }
}

#[derive(Default)]
struct LoopTotal {
    ns: u64,
    longest_ns: u64,
    /// The most time that it has after one site of one rank, and the bursts from there.
    most_ns: u64,
    bursts: Bursts,
    coverage: Coverage,
}

impl Study<'_> {
    pub fn hottest(&mut self, folder: &Path, warnings: &mut Vec<Warning>) -> Result<Vec<HotLoop<'_>>> {
        self.take_own_times(folder)?;
        let mut totals = self.totals(folder)?;
        let run_ns = totals.run_ns();
        let share = |ns: u64| ratio(ns, totals.compute_ns).min(1.0);
        if share(totals.other_threads_ns) >= MUCH_OF_OTHER_THREADS {
            let part = percent(ratio(totals.other_threads_ns, totals.other_threads_ns + totals.compute_ns));
            warnings.push(WarningKind::Loops.says(format!(
                "only each rank's main thread is sampled, and others have {part}% of the processor time"
            )));
        }
        for (reason, &ns) in totals.opaque_ns.iter().filter(|&(_, &ns)| share(ns) >= MUCH_OPAQUE) {
            warnings.push(
                WarningKind::Loops
                    .says(format!("{}% of the time cannot be searched for loops: {reason}", percent(share(ns)))),
            );
        }
        warnings.extend(WarningKind::Loops.each(self.functions.iter().filter_map(|name| self.why_no_loop(name))));
        let mut ranked = self.ranked(totals.loops.iter().map(|(&id, total)| (id, total.ns)), totals.compute_ns);
        if ranked.is_empty() && self.functions.is_empty() {
            warnings.push(WarningKind::Loops.says("no innermost loop takes much of the time between calls"));
        }
        ranked.truncate(self.top);
        let has_rdma = folder.join("rdma").exists();
        warnings.extend(has_rdma.then(|| WarningKind::Loops.says(UNDER_RDMA)));
        let hot_loop = |(id, ns): (LoopId, u64)| HotLoop {
            known: &self.catalog.loops[id],
            time_share: share(ns),
            run_share: ratio(totals.loops[&id].longest_ns, run_ns).min(1.0),
            judgement: self.judge(id, &totals.loops[&id], has_rdma),
        };
        Ok(ranked.into_iter().map(hot_loop).collect())
    }

    fn totals(&mut self, folder: &Path) -> Result<Totals> {
        if let Ok(cause) = std::fs::read_to_string(folder.join("no-sampling")) {
            let remedy = "it needs kernel.perf_event_paranoid of 2 or less, and a container must allow that call";
            return Err(Error::Recording(format!(
                "a rank could not be sampled with perf_event_open ({cause}); {remedy}"
            )));
        }
        let mut totals = Totals::default();
        for path in files_in(folder, "samples")? {
            let samples = Samples::parse(&read(&path)?);
            let tally = self.catalog.tally(&samples);
            totals.compute_ns += samples.compute_ns();
            totals.other_threads_ns += samples.other_threads_ns;
            totals.longest_compute_ns = totals.longest_compute_ns.max(samples.compute_ns());
            totals.longest_span_ns =
                totals.longest_span_ns.max(samples.span_ns.end.saturating_sub(samples.span_ns.start));
            totals.pauses_ns.extend_from_slice(&samples.pauses_ns);
            for (reason, ns) in tally.opaque_ns {
                *totals.opaque_ns.entry(reason).or_default() += ns;
            }
            let slowdown = samples.slowdown();
            for (id, heat) in tally.loops {
                let total = totals.loops.entry(id).or_default();
                let (site, ns) = heat.main_site();
                total.ns += heat.ns;
                total.longest_ns = total.longest_ns.max((heat.ns as f64 * slowdown) as u64);
                if let Some(evidence) = self.evidence.get(&id) {
                    total.coverage.add_rank(evidence, &heat, &samples, &path);
                }
                if ns > total.most_ns {
                    total.most_ns = ns;
                    total.bursts = samples.sites.get(&site).copied().unwrap_or_default();
                }
            }
        }
        Ok(totals)
    }

    fn why_no_loop(&self, function: &str) -> Option<String> {
        let sources = || self.catalog.loops.iter().map(|known| &known.described.source);
        if sources().any(|source| source.is_in(function)) {
            return None;
        }
        let sampled = sources().flat_map(|source| &source.functions).map(String::as_str);
        Some(unknown_name("function with a sampled loop that is called", function, sampled).to_string())
    }

    fn judge(&self, id: LoopId, total: &LoopTotal, has_rdma: bool) -> Judgement {
        let tried = self
            .evidence
            .get(&id)
            .filter(|own| !own.rounds.is_empty() || own.obstacle.is_some() || own.earlier.is_some());
        let known = &self.catalog.loops[id];
        match (known.changes(known.best_control()), tried) {
            (Err(reason), _) => Judgement::unknown(reason),
            (Ok(changes), Some(evidence)) if !evidence.tried.is_empty() && total.coverage.is_too_small() => {
                Judgement::untried(OTHER_BURSTS.to_owned(), *changes)
            }
            (Ok(_), Some(evidence)) => Judgement::of(evidence, known),
            (Ok(changes), None) if has_rdma => Judgement::untried(UNDER_RDMA.to_owned(), *changes),
            (Ok(changes), None) => Judgement::untried(why_not_tried(total.bursts), *changes),
        }
    }
}

fn why_not_tried(bursts: Bursts) -> String {
    let mean_ns = bursts.ns / bursts.count.max(1);
    if bursts.count <= BURSTS_BEFORE_VISIT {
        let times = if bursts.count == 1 { "once".to_owned() } else { format!("{} times", bursts.count) };
        format!(
            "the burst with most of its time comes only {times}, and children run only after {BURSTS_BEFORE_VISIT} such"
        )
    } else if mean_ns < MIN_BURST_NS {
        let (mean, needed) = (readable_time(mean_ns as f64), readable_time(MIN_BURST_NS as f64));
        format!("its bursts are too short: they last {mean}, and a child needs {needed}")
    } else {
        "it was not yet among the hottest when its rank was free to try it; name it with --function, or raise --top"
            .to_owned()
    }
}
