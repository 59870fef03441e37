//! OTF2 archives, as Score-P and EZTrace write them: `NAME.otf2`, `NAME.def`, and two files for each location in `NAME/`.
//!
//! A location's events are already in order and in a file of their own, so each thread is read when it is replayed.

mod anchor;
mod chunks;
mod codec;
mod codes;
mod communication;
mod events;
mod global;
mod local;
mod metrics;
mod nesting;
mod raw;
mod regions;
mod runtimes;
mod samples;
mod stack;
mod threads;
pub(crate) mod write;

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use self::anchor::Anchor;
use self::chunks::Content;
use self::events::Interpreter;
use self::global::Global;
use self::local::Local;
use crate::model::{Definitions, MAX_NS, Record, SetAside, ThreadKind, too_deep};
use crate::runtime::{lock, parallel_map};
use crate::store::Location;
use crate::{Error, Result};

/// Asking for sizes is waiting, not computing.
const REQUESTS_IN_FLIGHT: usize = 16;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// The names of an archive's files.
#[derive(Clone)]
pub(crate) struct Archive(pub Location);

impl Archive {
    pub fn definitions(&self) -> Location {
        self.0.beside("def")
    }

    pub fn folder(&self) -> Location {
        self.0.archive_folder()
    }

    pub fn file(&self, location: u64, extension: &str) -> Location {
        self.folder().child(&format!("{location}.{extension}"))
    }
}

/// An archive whose definitions have been read.
pub(crate) struct Trace {
    pub definitions: Definitions,
    archive: Archive,
    anchor: Anchor,
    global: Global,
    /// Of each thread's events, if it has a file of them.
    sizes: Vec<Option<usize>>,
    /// What the replays learn: each thread's checksum, and the latest time.
    checksums: Mutex<Vec<u128>>,
    last_ns: AtomicI64,
}

impl Trace {
    pub fn open(file: &Location) -> Result<Self> {
        let archive = Archive(file.clone());
        let anchor = Anchor::read(file)?;
        let (global, mut definitions) = global::read(&archive.definitions(), &anchor)?;
        let sizes = parallel_map(REQUESTS_IN_FLIGHT, &global.threads, |&location| {
            Ok(archive.file(location, "evt").head()?.map(|head| head.size as usize))
        })?;
        for thread in (0..sizes.len()).filter(|&thread| sizes[thread].is_none()) {
            if definitions.threads[thread].kind == ThreadKind::Cpu {
                let cause = "this event file is missing; an archive must be copied with its folder";
                return Err(Error::file(archive.file(global.threads[thread], "evt"), cause));
            }
            definitions.set_aside.count("streams whose event files are missing");
        }
        Ok(Self {
            checksums: Mutex::new(vec![0; sizes.len()]),
            last_ns: AtomicI64::new(0),
            definitions,
            archive,
            anchor,
            global,
            sizes,
        })
    }

    pub fn size_bytes(&self, thread: usize) -> usize {
        self.sizes[thread].unwrap_or(0)
    }

    /// Nanoseconds since the archive's offset.
    #[inline]
    fn nanoseconds(&self, ticks: u64) -> i64 {
        let clock = &self.global.clock;
        let elapsed_ticks = ticks.saturating_sub(clock.offset_ticks);
        if clock.ticks_per_second == NS_PER_SECOND {
            return elapsed_ticks.min(MAX_NS) as i64;
        }
        let elapsed_ns = u128::from(elapsed_ticks) * u128::from(NS_PER_SECOND) / u128::from(clock.ticks_per_second);
        elapsed_ns.min(u128::from(MAX_NS)) as i64
    }

    fn local(&self, thread: usize) -> Result<Local> {
        Local::read(&self.archive.file(self.global.threads[thread], "def"), self.anchor.definition_chunk_bytes)
    }

    fn events(&self, thread: usize) -> Location {
        self.archive.file(self.global.threads[thread], "evt")
    }

    pub fn replay(&self, thread: usize, emit: &mut impl FnMut(Record)) -> Result<SetAside> {
        if self.sizes[thread].is_none() {
            return Ok(SetAside::default());
        }
        let file = self.events(thread);
        let mut interpreter = Interpreter::new(self, self.local(thread)?, self.definitions.threads[thread].id);
        let checksum = chunks::read(&file, Content::Events, self.anchor.event_chunk_bytes, |code, fields| {
            interpreter.event(code, fields, emit);
            if interpreter.is_too_deep { Err(Error::file(&file, too_deep())) } else { Ok(()) }
        })?;
        interpreter.finish(emit);
        if interpreter.is_too_deep {
            return Err(Error::file(&file, too_deep()));
        }
        lock(&self.checksums)[thread] = checksum ^ interpreter.local.checksum.rotate_left(1);
        self.last_ns.fetch_max(interpreter.time_ns, Ordering::Relaxed);
        Ok(interpreter.set_aside)
    }

    /// The checksum, once every thread has been replayed. Lakes store it, so it covers the CPU threads alone for ever.
    pub fn checksum(&self) -> String {
        let checksums = lock(&self.checksums);
        let threads = checksums.iter().zip(&self.definitions.threads);
        let of_cpus = threads.filter(|(_, thread)| thread.kind == ThreadKind::Cpu).map(|(checksum, _)| checksum);
        crate::model::hash::of_checksums(of_cpus.chain([&self.global.checksum]))
    }

    /// The duration, once every thread has been replayed.
    pub fn duration_ns(&self) -> i64 {
        let clock = &self.global.clock;
        let declared = clock.offset_ticks.checked_add(clock.length_ticks).map_or(0, |end| self.nanoseconds(end));
        declared.max(self.last_ns.load(Ordering::Relaxed))
    }
}
