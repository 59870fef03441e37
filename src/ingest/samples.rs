//! Collects the rows of `samples`. Many are held at once, because the weight of each depends on the others.

use rustc_hash::FxHashMap;

use super::columns::Dictionary;
use super::places::{NamedAddress, Places};
use super::weights::{self, Counts, Weighed};
use crate::Result;
use crate::columnar::{constant, ints, labels, longs, names};
use crate::lake::{PAGE_ROWS, RunCounter, TableWriter};
use crate::model::samples::{Address, Code, Sample, TIME_EVENT};
use crate::model::{Definitions, Label, Region, ThreadId, hash};

/// So many are weighed together, or more if the burst of a counter's samples goes on.
const HELD_ROWS: usize = 1 << 17;
const GENERATED: &str = "[generated code]";

/// The columns that say where a sample was taken. A text is its key in a dictionary.
#[derive(Clone, Copy, Default)]
struct Location {
    function: i32,
    file: Option<i32>,
    line: Option<i32>,
    inlined: Option<i32>,
    module: Option<i32>,
    address: Option<i64>,
    loop_address: Option<i64>,
}

#[derive(Default)]
struct Locations {
    all: Vec<Location>,
    /// The places among those, by a hash of their code.
    places: FxHashMap<u64, u32>,
    functions: Dictionary,
    files: Dictionary,
    inlined: Dictionary,
    modules: Dictionary,
}

impl Locations {
    fn place_of(&mut self, code: Code, named: &Places) -> u32 {
        let key = match code {
            Code::At(Address { module, offset }) => hash::of([module.into(), offset]),
            Code::Named(Region { name, file, line }) => {
                hash::of([name.hash, file.as_ref().map_or(0, |file| file.hash), line.unwrap_or(0) as u64])
            }
            Code::Generated => 0,
        };
        self.places.get(&key).copied().unwrap_or_else(|| self.add(key, code, named))
    }

    #[cold]
    fn add(&mut self, key: u64, code: Code, named: &Places) -> u32 {
        let location = match code {
            Code::At(address) if let Some(own) = named.by_address.get(&address) => self.at(address, own),
            Code::Named(Region { name, file, line }) => Location {
                function: self.functions.key(name),
                file: file.as_ref().map(|file| self.files.key(file)),
                line: *line,
                ..Location::default()
            },
            _ => Location { function: self.functions.key(&Label::new(GENERATED)), ..Location::default() },
        };
        let place = self.all.len() as u32;
        self.all.push(location);
        self.places.insert(key, place);
        place
    }

    fn at(&mut self, address: Address, NamedAddress { place, module, loop_address }: &NamedAddress) -> Location {
        Location {
            function: self.functions.key(&Label::new(&place.function)),
            file: place.file.as_ref().map(|file| self.files.key(&Label::new(file))),
            line: place.line.and_then(|line| line.try_into().ok()),
            inlined: place.inlined.as_ref().map(|path| self.inlined.key(&Label::new(path))),
            module: Some(self.modules.key(&Label::new(module))),
            address: Some(address.offset as i64),
            loop_address: loop_address.map(|address| address as i64),
        }
    }
}

pub(super) struct Samples<'a> {
    pub writer: TableWriter,
    named: &'a Places,
    locations: Locations,
    /// Of one thread, each with its place among the locations.
    rows: Vec<Weighed>,
    places: Vec<u32>,
    /// The first row that may be of the open burst.
    first_open: usize,
    samples_counters: bool,
    counts: Counts,
    usual_gap_ns: Option<i64>,
}

impl<'a> Samples<'a> {
    pub fn new(writer: TableWriter, definitions: &Definitions, named: &'a Places) -> Self {
        Self {
            writer,
            named,
            locations: Locations::default(),
            rows: Vec::new(),
            places: Vec::new(),
            first_open: 0,
            samples_counters: definitions.samples_counters,
            counts: Counts::default(),
            usual_gap_ns: None,
        }
    }

    pub fn add(&mut self, &Sample { time_ns, counter, weight, code, .. }: &Sample, seq: Option<i64>) {
        self.rows.push(Weighed { seq, time_ns, counter, weight, site: None });
        self.places.push(self.locations.place_of(code, self.named));
    }

    /// Whether they should be written before the next burst.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.rows.len() >= HELD_ROWS
    }

    /// Whether they should be written now.
    pub fn cannot_wait(&self) -> bool {
        self.is_full() && !self.samples_counters
    }

    /// The burst's values are the last in each counter's list.
    #[inline]
    pub fn end_burst(&mut self, site: u64, values: &[Vec<Option<i64>>]) {
        let first_open = std::mem::replace(&mut self.first_open, self.rows.len());
        if !self.samples_counters {
            return;
        }
        let value_of = |counter: u16| values[usize::from(counter)].last().copied().flatten();
        for counter in 0..values.len() as u16 {
            *self.counts.entry((counter, site)).or_default() += value_of(counter).unwrap_or(0) as f64;
        }
        for row in self.rows[first_open..].iter_mut().filter(|row| row.seq.is_some()) {
            row.site = row.counter.and_then(value_of).map(|_| site);
        }
    }

    /// The open burst has turned out to be none.
    pub fn drop_burst(&mut self) {
        self.rows[self.first_open..].iter_mut().for_each(|row| row.seq = None);
    }

    pub fn flush(&mut self, run: &str, id: ThreadId, counters: &[RunCounter]) -> Result<()> {
        weights::scale_to_counts(&mut self.rows, &self.counts);
        self.counts.clear();
        if self.rows.is_empty() {
            return Ok(());
        }
        self.usual_gap_ns = weights::weigh_by_gaps(&mut self.rows, self.usual_gap_ns);
        let events: Vec<&str> = [TIME_EVENT].into_iter().chain(counters.iter().map(|own| &*own.column)).collect();
        let events = names(&events);
        let Locations { all, functions, files, inlined, modules, .. } = &mut self.locations;
        for (rows, places) in self.rows.chunks(PAGE_ROWS).zip(self.places.chunks(PAGE_ROWS)) {
            let at = |place: &u32| &all[*place as usize];
            self.writer.write(&[
                ("run", constant(run, rows.len())),
                ("rank", ints(rows, |_| Some(id.rank))),
                ("thread", ints(rows, |_| Some(id.thread))),
                ("seq", longs(rows, |row| row.seq)),
                ("time_ns", longs(rows, |row| Some(row.time_ns))),
                ("event", labels(rows, &events, |row| Some(row.counter.map_or(0, |own| i32::from(own) + 1)))?),
                ("weight", longs(rows, |row| row.weight)),
                ("function", functions.column(places, |place| Some(at(place).function))?),
                ("file", files.column(places, |place| at(place).file)?),
                ("line", ints(places, |place| at(place).line)),
                ("inlined", inlined.column(places, |place| at(place).inlined)?),
                ("module", modules.column(places, |place| at(place).module)?),
                ("address", longs(places, |place| at(place).address)),
                ("loop_address", longs(places, |place| at(place).loop_address)),
            ])?;
        }
        self.rows.clear();
        self.places.clear();
        self.first_open = 0;
        Ok(())
    }
}
