//! The children of one loop before one burst. A round is the unchanged child, and then, if that is sound, the variants.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::HumanBytes;

use super::catalog::KnownLoop;
use super::evidence::{Evidence, Place, Round};
use super::lengths::{Likeness, Usual};
use super::reference::{OwnTime, Reference};
use super::saturation::MIN_ROUNDS;
use super::verdict::Judgement;
use crate::binary::{self, Control, IMAGE_BYTES, Variant};
use crate::formats::probe::dialogue::{Child, Errand, Failure, Measurement, Question, Work};
use crate::formats::probe::limit::TAPE_BYTES;
use crate::formats::probe::sums::Samples;

/// A child is ended after this many times its burst's length, and this much more.
const LIMIT_FACTOR: u64 = 3;
const LIMIT_MARGIN_NS: u64 = 50_000_000;
const COMMON_CALLS: [(libc::c_long, &str); 6] = [
    (libc::SYS_read, "read"),
    (libc::SYS_openat, "openat"),
    (libc::SYS_close, "close"),
    (libc::SYS_lseek, "lseek"),
    (libc::SYS_clock_nanosleep, "clock_nanosleep"),
    (libc::SYS_clone, "clone"),
];
/// Beyond [`MIN_ROUNDS`], one burst gets more rounds only while they are this cheap. So several bursts take part.
const MAX_ROUNDS_AT_ONCE: usize = 8;
const CHEAP: Duration = Duration::from_secs(1);
/// A child needs page tables too, and what its burst allocates.
const MEMORY_MARGIN: f64 = 1.2;
/// A jump reaches this far.
const REACH_BYTES: u64 = 1 << 30;

pub(super) struct Trial {
    place: Place,
    bias: u64,
    usual: Usual,
    /// Of the latest unchanged child.
    likeness: Likeness,
    /// `None` if there is no room within reach.
    image_address: Option<u64>,
    own_time: OwnTime,
    spent: Duration,
    /// When the rank was last answered.
    answered: Option<Instant>,
    rounds: usize,
    /// The round whose variants are running.
    open: Option<Round>,
    /// What the rank was last told to run.
    asked: Vec<Variant>,
    warm_runs: u64,
    control: Control,
}

impl Trial {
    pub fn new(known: &KnownLoop, place: Place, bias: u64, usual: Usual, samples: &Samples, own_time: OwnTime) -> Self {
        let head = known.described.code.address().wrapping_add(bias);
        let image_address = samples.room_near(head, IMAGE_BYTES).filter(|room| room.abs_diff(head) < REACH_BYTES);
        Self {
            place,
            bias,
            usual,
            likeness: Likeness::Usual,
            image_address,
            own_time,
            spent: Duration::ZERO,
            answered: None,
            rounds: 0,
            open: None,
            asked: Vec::new(),
            warm_runs: 0,
            control: Control::Kept,
        }
    }

    /// Takes in the children that have run, and gives the next. None end the trial.
    pub fn advance(&mut self, known: &KnownLoop, evidence: &mut Evidence, question: &Question) -> Vec<Errand> {
        let elapsed = self.answered.replace(Instant::now()).map_or(Duration::ZERO, |answered| answered.elapsed());
        self.spent += elapsed;
        evidence.spent += elapsed;
        self.next_errands(known, evidence, question).unwrap_or_else(|obstacle| {
            evidence.obstacle = Some(obstacle);
            *evidence.vain_bursts.entry(question.node).or_default() += 1;
            Vec::new()
        })
    }

    /// The program's own bursts become known only while no children run before them.
    pub fn wants_next_burst(&self, known: &KnownLoop, evidence: &Evidence, node: u64) -> bool {
        self.likeness != Likeness::TooEarlyToSay && wants_round(known, evidence, node)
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
            let fails_when_rewound = matches!(unchanged, Err(Failure::NotRepeatable | Failure::Signal(libc::SIGSEGV)));
            if let Ok(child) = unchanged {
                self.likeness = self.usual.likeness(child.ns, &question.earlier_ns());
            }
            if matches!(self.likeness, Likeness::Unusual | Likeness::TooEarlyToSay) {
                evidence.pass_over_burst();
                return Ok(Vec::new());
            }
            if !(fails_when_rewound && evidence.stop_rewinding()) {
                return self.open_round(known, evidence, question, unchanged);
            }
        }
        if let Some(round) = self.open.take() {
            // That says nothing about the variant.
            if let Some(Err(failure)) =
                question.children.iter().find(|child| matches!(child, Err(Failure::SystemError(_))))
            {
                return Err(format!("a child {}", describe(*failure)));
            }
            close_round(round, children, evidence);
            self.rounds += 1;
            if !is_decided(known, evidence) && evidence.try_other_setup() {
                self.rounds = 0;
            }
        }
        // It may yet be a rare short burst, which must not outvote the others.
        if self.likeness == Likeness::Quick {
            return Ok(Vec::new());
        }
        let is_cheap = self.rounds < MAX_ROUNDS_AT_ONCE && self.spent < CHEAP;
        if !(self.rounds < MIN_ROUNDS || is_cheap) || !wants_round(known, evidence, question.node) {
            return Ok(Vec::new());
        }
        self.warm_runs = evidence.warm_runs();
        self.control = evidence.setup.control();
        self.check_memory(question)?;
        let longest_ns = question.earlier_ns().into_iter().fold(self.usual.most_ns(), u64::max);
        Ok(vec![self.errand(known, Variant::Unchanged, longest_ns, question.period_ns.max(1), false)?])
    }

    fn check_memory(&self, question: &Question) -> Result<(), String> {
        let copies = if self.warm_runs > 0 { 2 } else { 1 };
        let tape_bytes = if self.control == Control::Taped { TAPE_BYTES as u64 } else { 0 };
        let needed = ((copies * question.copy_bytes) as f64 * MEMORY_MARGIN) as u64 + tape_bytes;
        match question.free_bytes {
            Some(free) if free < needed => Err(format!(
                "too little free memory: a child needs {}, and {} is free; use fewer ranks on a node or a smaller input",
                HumanBytes(needed),
                HumanBytes(free)
            )),
            _ => Ok(()),
        }
    }

    fn open_round(
        &mut self,
        known: &KnownLoop,
        evidence: &mut Evidence,
        question: &Question,
        child: Child,
    ) -> Result<Vec<Errand>, String> {
        let unchanged = child.map_err(|failure| match failure {
            Failure::Signal(libc::SIGTRAP) => {
                format!("it has a call inside that is made: {}", known.described.reading.callees.join(" or "))
            }
            _ => format!("the unchanged child {}", describe(failure)),
        })?;
        if unchanged.work.entries == 0 {
            return Err("the bursts that were tried did not come to it".to_owned());
        }
        let alike = question.earlier.iter().filter(|burst| burst.end_site == unchanged.work.end_site);
        let alike_ns = self.usual.among(alike.map(|burst| burst.ns).collect());
        let reference = Reference::new(alike_ns, self.own_time.clone());
        let reference = reference.ok_or("no earlier burst ended where the child's did")?;

        let period_ns = question.period_ns.max(1);
        let mut errands = Vec::new();
        for (variant, change) in Variant::ALL.into_iter().zip(known.changes(self.control).clone()?) {
            if change.changed > 0 && !evidence.failures.contains_key(&variant) {
                errands.push(self.errand(known, variant, unchanged.ns, period_ns, !unchanged.met_denormals)?);
            }
        }
        let children = BTreeMap::from([(Variant::Unchanged, unchanged)]);
        evidence.tried.insert(self.place.clone());
        self.open = Some(Round { node: question.node, reference, period_ns, warm_runs: self.warm_runs, children });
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
        let patch = binary::patch(&known.described.code, (variant, self.control), self.bias, image_address)?;
        self.asked.push(variant);
        let limit_ns = LIMIT_FACTOR * burst_ns * (1 + self.warm_runs) + LIMIT_MARGIN_NS;
        Ok(Errand { patch, limit_ns, period_ns, flushes_denormals, warm_runs: self.warm_runs })
    }
}

fn is_decided(known: &KnownLoop, evidence: &Evidence) -> bool {
    Judgement::of(evidence, known).bound.is_some()
}

fn wants_round(known: &KnownLoop, evidence: &Evidence, node: u64) -> bool {
    known.changes(evidence.setup.control()).is_ok()
        && evidence.wants_round(node, Judgement::of(evidence, known).outlook())
}

fn close_round(mut round: Round, children: Vec<(Variant, Child)>, evidence: &mut Evidence) {
    let unchanged = round.children[&Variant::Unchanged].work;
    for (variant, child) in children {
        match child.map_err(describe).and_then(|own| with_work(own, unchanged)) {
            Ok(measurement) => {
                round.children.insert(variant, measurement);
            }
            Err(what) => {
                let failure = format!(
                    "the program seems to depend on the loop's results: with {} a child {what}",
                    variant.name()
                );
                evidence.failures.insert(variant, failure);
            }
        }
    }
    evidence.rounds.push(round);
}

/// The measurement, or what the child does that the unchanged one does not.
fn with_work(own: Measurement, unchanged: Work) -> Result<Measurement, String> {
    if own.work.entries != unchanged.entries {
        Err(format!("has {} entries of the loop, in place of {}", own.work.entries, unchanged.entries))
    } else if own.work.end_site != unchanged.end_site {
        Err("comes to another call".to_owned())
    } else if own.work != unchanged {
        Err("gives the loop other bounds or addresses".to_owned())
    } else {
        Ok(own)
    }
}

/// What the child does.
fn describe(failure: Failure) -> String {
    match failure {
        Failure::SystemCall(number) if [libc::SYS_futex, libc::SYS_sched_yield].contains(&number.into()) => {
            "lacks the other threads that its burst works with".to_owned()
        }
        Failure::SystemCall(number) => {
            let known = COMMON_CALLS.iter().find(|(own, _)| *own == libc::c_long::from(number));
            let name = known.map_or(number.to_string(), |(_, name)| name.to_string());
            format!("makes system call {name}, which could reach outside it")
        }
        Failure::OtherCode => "finds other code than the file has".to_owned(),
        Failure::SystemError(number) => format!("cannot be made: {}", std::io::Error::from_raw_os_error(number)),
        Failure::Signal(libc::SIGSEGV) => "writes to shared memory, or to a wrong address".to_owned(),
        Failure::Signal(number) => format!("ends by signal {number}"),
        Failure::TimedOut => "does not come to the next call in time".to_owned(),
        Failure::NotRepeatable => "does other work when it runs the burst again".to_owned(),
        Failure::Exited => "ends the program".to_owned(),
    }
}
