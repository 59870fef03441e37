//! The children of one loop before one burst. A round is the unchanged child, and then, if that is sound, the variants.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::HumanBytes;

use super::catalog::KnownLoop;
use super::evidence::{Evidence, MIN_ROUNDS, Round};
use super::verdict::Judgement;
use crate::binary::{self, IMAGE_BYTES, Variant};
use crate::formats::probe::dialogue::{Child, Errand, Failure, Measurement, Question};
use crate::formats::probe::samples::Samples;

/// A child is ended after this many times its burst's length, and this much more.
const LIMIT_FACTOR: u64 = 3;
const LIMIT_MARGIN_NS: u64 = 50_000_000;
/// A child's ring must hold all its samples. More frequent ones would slow it.
const SAMPLES_IN_BURST: u64 = 1000;
const MIN_PERIOD_NS: u64 = 97_000;
/// Beyond [`MIN_ROUNDS`], one burst gets more rounds only while they are this cheap. So several bursts take part.
const MAX_ROUNDS_AT_ONCE: usize = 8;
const CHEAP: Duration = Duration::from_secs(1);
/// A child needs page tables too, and what its burst allocates.
const MEMORY_MARGIN: f64 = 1.2;
/// A jump reaches this far.
const REACH_BYTES: u64 = 1 << 30;

pub(super) struct Trial {
    bias: u64,
    /// `None` if there is no room within reach.
    image_address: Option<u64>,
    started: Instant,
    /// When the time spent was last added to the evidence.
    counted: Instant,
    rounds: usize,
    /// The round whose variants are running.
    open: Option<Round>,
    /// What the rank was last told to run.
    asked: Vec<Variant>,
}

impl Trial {
    pub fn new(known: &KnownLoop, bias: u64, samples: &Samples) -> Self {
        let head = known.code.address().wrapping_add(bias);
        let image_address = samples.room_near(head, IMAGE_BYTES).filter(|room| room.abs_diff(head) < REACH_BYTES);
        let now = Instant::now();
        Self { bias, image_address, started: now, counted: now, rounds: 0, open: None, asked: Vec::new() }
    }

    /// Takes in the children that have run, and gives the next. None end the trial.
    pub fn advance(&mut self, known: &KnownLoop, evidence: &mut Evidence, question: &Question) -> Vec<Errand> {
        evidence.spent += std::mem::replace(&mut self.counted, Instant::now()).elapsed();
        self.next_errands(known, evidence, question).unwrap_or_else(|obstacle| {
            evidence.obstacle = Some(obstacle);
            *evidence.vain_bursts.entry(question.node).or_default() += 1;
            Vec::new()
        })
    }

    /// Or why this burst is of no use.
    fn next_errands(
        &mut self,
        known: &KnownLoop,
        evidence: &mut Evidence,
        question: &Question,
    ) -> Result<Vec<Errand>, String> {
        let children: Vec<(Variant, Child)> = self.asked.drain(..).zip(question.children.iter().copied()).collect();
        if let [(Variant::Unchanged, unchanged)] = children[..] {
            return self.open_round(known, evidence, question, unchanged);
        }
        if let Some(round) = self.open.take() {
            close_round(round, children, evidence);
            self.rounds += 1;
        }
        let is_cheap = self.rounds < MAX_ROUNDS_AT_ONCE && self.started.elapsed() < CHEAP;
        if !(self.rounds < MIN_ROUNDS || is_cheap) || !wants_round(known, evidence, question.node) {
            return Ok(Vec::new());
        }
        check_memory(question)?;
        let longest_ns = longest_burst_ns(question);
        Ok(vec![self.errand(known, Variant::Unchanged, longest_ns, period_ns(question), false)?])
    }

    fn open_round(
        &mut self,
        known: &KnownLoop,
        evidence: &Evidence,
        question: &Question,
        child: Child,
    ) -> Result<Vec<Errand>, String> {
        let unchanged = child.map_err(|failure| describe(Variant::Unchanged, failure))?;
        if unchanged.work.entries == 0 {
            return Err("the bursts that were tried did not come to it".to_owned());
        }
        let alike = question.earlier.iter().filter(|burst| burst.end_site == unchanged.work.end_site);
        let mut earlier_ns: Vec<u64> = alike.map(|burst| burst.ns).collect();
        earlier_ns.sort_unstable();
        let program_ns = *earlier_ns.get(earlier_ns.len() / 2).ok_or("no earlier burst ended where the child's did")?;

        let period_ns = period_ns(question);
        let mut errands = Vec::new();
        for (variant, change) in Variant::ALL.into_iter().zip(known.changes.clone()?) {
            if change.changed > 0 && !evidence.failures.contains_key(&variant) {
                errands.push(self.errand(known, variant, unchanged.ns, period_ns, !unchanged.met_denormals)?);
            }
        }
        let children = BTreeMap::from([(Variant::Unchanged, unchanged)]);
        self.open = Some(Round { node: question.node, program_ns, period_ns, children });
        Ok(errands)
    }

    fn errand(
        &mut self,
        known: &KnownLoop,
        variant: Variant,
        burst_ns: u64,
        period_ns: u64,
        flushes_denormals: bool,
    ) -> Result<Errand, String> {
        let image_address = self.image_address.ok_or("there is no free memory within a jump's reach of it")?;
        let patch = binary::patch(&known.code, variant, self.bias, image_address)?;
        self.asked.push(variant);
        Ok(Errand { patch, limit_ns: LIMIT_FACTOR * burst_ns + LIMIT_MARGIN_NS, period_ns, flushes_denormals })
    }
}

pub(super) fn wants_round(known: &KnownLoop, evidence: &Evidence, node: u64) -> bool {
    let wants = |changes| evidence.wants_round(node, Judgement::of(evidence, changes).bound.is_some());
    known.changes.as_ref().is_ok_and(wants)
}

fn longest_burst_ns(question: &Question) -> u64 {
    question.earlier.iter().map(|burst| burst.ns).max().unwrap_or(0)
}

fn period_ns(question: &Question) -> u64 {
    (longest_burst_ns(question) / SAMPLES_IN_BURST).max(MIN_PERIOD_NS)
}

fn check_memory(question: &Question) -> Result<(), String> {
    let needed = (question.copy_bytes as f64 * MEMORY_MARGIN) as u64;
    match question.free_bytes {
        Some(free) if free < needed => Err(format!(
            "too little free memory: a child needs {}, and {} is free; use fewer ranks on a node or a smaller input",
            HumanBytes(needed),
            HumanBytes(free)
        )),
        _ => Ok(()),
    }
}

fn close_round(mut round: Round, children: Vec<(Variant, Child)>, evidence: &mut Evidence) {
    let unchanged = round.children[&Variant::Unchanged];
    for (variant, child) in children {
        match child.map_err(|failure| describe(variant, failure)).and_then(|own| same_work(variant, own, unchanged)) {
            Ok(measurement) => drop(round.children.insert(variant, measurement)),
            Err(failure) => drop(evidence.failures.insert(variant, failure)),
        }
    }
    evidence.rounds.push(round);
}

/// The measurement, unless the program around the loop has noticed the variant.
fn same_work(variant: Variant, own: Measurement, unchanged: Measurement) -> Result<Measurement, String> {
    let (entries, expected) = (own.work.entries, unchanged.work.entries);
    let difference = if entries != expected {
        format!("enters it {entries} times in place of {expected}")
    } else if own.work.end_site != unchanged.work.end_site {
        "goes on to another MPI call".to_owned()
    } else if own.work != unchanged.work {
        "gives it other bounds or addresses".to_owned()
    } else {
        return Ok(own);
    };
    Err(format!("the program depends on the loop's results: with {} it {difference}", variant.name()))
}

fn describe(variant: Variant, failure: Failure) -> String {
    let child = format!("the child with {}", variant.name());
    let child = if variant == Variant::Unchanged { "the unchanged child" } else { &child };
    match failure {
        Failure::SystemCall(number) if [libc::SYS_futex, libc::SYS_sched_yield].contains(&number.into()) => {
            "its burst works with other threads, as with OpenMP, and a child has only one".to_owned()
        }
        Failure::SystemCall(number) => format!("{child} makes system call {number}, which could reach outside it"),
        Failure::OtherCode => "the code that runs is not that of its file".to_owned(),
        Failure::SystemError(number) => {
            format!("a child cannot be made: {}", std::io::Error::from_raw_os_error(number))
        }
        Failure::Signal(libc::SIGSEGV) => format!("{child} writes to shared memory, or to a wrong address"),
        Failure::Signal(number) => format!("{child} ends by signal {number}"),
        Failure::TimedOut if variant == Variant::Unchanged => {
            format!("{child} does not come to an MPI call in time, as when it waits for another thread or process")
        }
        Failure::TimedOut => {
            format!("{child} does not come to an MPI call in time, so the program may depend on the loop's results")
        }
        Failure::Exited => format!("{child} ends the program"),
    }
}
