//! A rank's question before a burst, and the answer that says which children to run. `src/recording/probe/vary/asking.c` is
//! the other side.

use std::ops::Range;

use super::limit::JUMP_BYTES;
use super::sums::numbers;

const WORD_BYTES: usize = size_of::<u64>();

#[derive(Debug, Default)]
pub(crate) struct Question {
    pub node: u64,
    /// Where the burst begins.
    pub site: u64,
    /// What a child needs, and what there is, if the system says.
    pub copy_bytes: u64,
    pub free_bytes: Option<u64>,
    /// Where the rank waits for the answer.
    pub processor: Option<u64>,
    /// Between the samples of this site's bursts.
    pub period_ns: u64,
    /// The rank's latest bursts from there that no child slowed.
    pub earlier: Vec<Burst>,
    /// Those of the last answer. None at the beginning of a visit.
    pub children: Vec<Child>,
}

#[derive(Debug)]
pub(crate) struct Burst {
    pub end_site: u64,
    pub ns: u64,
}

/// What a child measured, or why it did not come to the next call.
pub(crate) type Child = Result<Measurement, Failure>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Measurement {
    /// Processor time: the median of its runs.
    pub ns: u64,
    /// Of all its runs.
    pub samples: u64,
    pub samples_in_loop: u64,
    pub met_denormals: bool,
    pub work: Work,
}

/// This is equal in children that ran the same burst in the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Work {
    pub end_site: u64,
    pub entries: u64,
    pub digest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Failure {
    SystemCall(i32),
    /// The loop's bytes in memory are not those of the file.
    OtherCode,
    SystemError(i32),
    Signal(i32),
    TimedOut,
    Exited,
    /// Its burst did other work when it was run again.
    NotRepeatable,
}

impl Question {
    pub fn parse(text: &str) -> Self {
        let mut question = Self::default();
        for line in text.lines() {
            if let Some([node, site, copy_bytes]) = numbers(line, "visit") {
                question = Self { node, site, copy_bytes, ..question };
            } else if let Some([bytes]) = numbers(line, "free") {
                question.free_bytes = Some(bytes);
            } else if let Some([processor]) = numbers(line, "processor") {
                question.processor = Some(processor);
            } else if let Some([period_ns]) = numbers(line, "period") {
                question.period_ns = period_ns;
            } else if let Some([end_site, ns]) = numbers(line, "burst") {
                question.earlier.push(Burst { end_site, ns });
            } else {
                question.children.extend(child(line));
            }
        }
        question
    }

    pub fn earlier_ns(&self) -> Vec<u64> {
        self.earlier.iter().map(|burst| burst.ns).collect()
    }
}

fn child(line: &str) -> Option<Child> {
    let [ending, detail, denormals, ns, samples, samples_in_loop, end_site, entries, digest] = numbers(line, "child")?;
    let work = Work { end_site, entries, digest };
    // The numbers are those of `child.h`.
    Some(match ending {
        2 => Ok(Measurement { ns, samples, samples_in_loop, met_denormals: denormals != 0, work }),
        3 => Err(Failure::SystemCall(detail as i32)),
        4 => Err(Failure::OtherCode),
        5 => Err(Failure::SystemError(detail as i32)),
        6 => Err(Failure::Signal(detail as i32)),
        7 => Err(Failure::TimedOut),
        9 => Err(Failure::NotRepeatable),
        _ => Err(Failure::Exited),
    })
}

/// A loop's variant, finished for one process.
pub(crate) struct Patch {
    pub image_address: u64,
    /// Data and code.
    pub image: Vec<u8>,
    pub moved_loop: Range<u64>,
    /// Where the jump to the image goes in, and what it overwrites.
    pub jump_address: u64,
    pub original: [u8; JUMP_BYTES],
    /// For a child's first run, and for the later ones. They differ if the first writes a tape.
    pub first_jump: [u8; JUMP_BYTES],
    pub jump: [u8; JUMP_BYTES],
}

/// One child to run.
pub(crate) struct Errand {
    pub patch: Patch,
    /// Of processor time.
    pub limit_ns: u64,
    /// Between its samples.
    pub period_ns: u64,
    pub flushes_denormals: bool,
    /// How often it times the burst after a first run that warms the caches. With 0 it times that first run.
    pub warm_runs: u64,
}

pub(crate) enum Answer {
    Run(Vec<Errand>),
    /// The rank is to visit again before the next burst from this site, or only after many.
    GoOn {
        comes_again: bool,
    },
}

impl Answer {
    pub fn to_bytes(&self) -> Vec<u8> {
        let (errands, comes_again) = match self {
            Self::Run(errands) => (errands.as_slice(), false),
            Self::GoOn { comes_again } => (&[][..], *comes_again),
        };
        let mut rest = words(&[errands.len() as u64, u64::from(comes_again)]);
        for Errand { patch, limit_ns, period_ns, flushes_denormals, warm_runs } in errands {
            rest.extend(words(&[*limit_ns, *period_ns, u64::from(*flushes_denormals), *warm_runs]));
            rest.extend(words(&[patch.image_address, patch.image.len() as u64]));
            rest.extend(words(&[patch.moved_loop.start, patch.moved_loop.end, patch.jump_address]));
            for bytes in [patch.original, patch.first_jump, patch.jump] {
                rest.extend(bytes);
                rest.extend([0; WORD_BYTES - JUMP_BYTES]);
            }
            rest.extend(&patch.image);
        }
        [words(&[(WORD_BYTES + rest.len()) as u64]), rest].concat()
    }
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_ne_bytes()).collect()
}
