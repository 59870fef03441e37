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
mod raw;
mod sites;
pub(crate) mod write;

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use self::anchor::Anchor;
use self::chunks::Content;
use self::events::Interpreter;
use self::global::Global;
use self::local::Local;
use crate::model::{Call, Definitions, MAX_NS, Record, SetAside, openmp};
use crate::runtime::{lock, parallel_map};
use crate::store::Location;
use crate::{Error, Result};

/// Asking for sizes is waiting, not computing.
const REQUESTS_IN_FLIGHT: usize = 16;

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
    sizes: Vec<usize>,
    fork: Call,
    join: Call,
    /// What the replays learn: each thread's checksum, and the latest time.
    checksums: Mutex<Vec<u128>>,
    last_ns: AtomicI64,
}

impl Trace {
    pub fn open(file: &Location) -> Result<Self> {
        let archive = Archive(file.clone());
        let anchor = Anchor::read(file)?;
        let (global, definitions) = global::read(&archive.definitions(), &anchor)?;
        let sizes = parallel_map(REQUESTS_IN_FLIGHT, &global.threads, |&location| {
            let events = archive.file(location, "evt");
            let missing =
                || Error::file(&events, "this event file is missing; an archive must be copied with its folder");
            Ok(events.head()?.ok_or_else(missing)?.size as usize)
        })?;
        Ok(Self {
            checksums: Mutex::new(vec![0; sizes.len()]),
            last_ns: AtomicI64::new(0),
            fork: Call::named(openmp::FORK),
            join: Call::named(openmp::JOIN),
            definitions,
            archive,
            anchor,
            global,
            sizes,
        })
    }

    pub fn size_bytes(&self, thread: usize) -> usize {
        self.sizes[thread]
    }

    /// Nanoseconds since the archive's offset.
    #[inline]
    fn nanoseconds(&self, ticks: u64) -> i64 {
        let clock = &self.global.clock;
        let elapsed_ticks = ticks.saturating_sub(clock.offset_ticks);
        let elapsed_ns = u128::from(elapsed_ticks) * 1_000_000_000 / u128::from(clock.ticks_per_second);
        elapsed_ns.min(u128::from(MAX_NS)) as i64
    }

    fn interpreter(&self, thread: usize) -> Result<Interpreter<'_>> {
        let file = self.archive.file(self.global.threads[thread], "def");
        let local = Local::read(&file, self.anchor.definition_chunk_bytes)?;
        Ok(Interpreter::new(self, local, self.definitions.threads[thread].rank))
    }

    fn events(&self, thread: usize) -> Location {
        self.archive.file(self.global.threads[thread], "evt")
    }

    pub fn replay(&self, thread: usize, emit: &mut impl FnMut(Record)) -> Result<SetAside> {
        let mut interpreter = self.interpreter(thread)?;
        let checksum =
            chunks::read(&self.events(thread), Content::Events, self.anchor.event_chunk_bytes, |code, fields| {
                interpreter.event(code, fields, emit);
                Ok(())
            })?;
        interpreter.finish(emit);
        lock(&self.checksums)[thread] = checksum ^ interpreter.local.checksum.rotate_left(1);
        self.last_ns.fetch_max(interpreter.last_ns, Ordering::Relaxed);
        Ok(interpreter.set_aside)
    }

    /// The checksum, once every thread has been replayed.
    pub fn checksum(&self) -> String {
        crate::model::hash::of_checksums(lock(&self.checksums).iter().chain([&self.global.checksum]))
    }

    /// The duration, once every thread has been replayed.
    pub fn duration_ns(&self) -> i64 {
        let clock = &self.global.clock;
        let declared = clock.offset_ticks.checked_add(clock.length_ticks).map_or(0, |end| self.nanoseconds(end));
        declared.max(self.last_ns.load(Ordering::Relaxed))
    }
}
