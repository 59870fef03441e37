//! Finds the trace that an argument means, its side files, and the name of its run.

use std::collections::HashMap;
use std::path::Path;

use super::pack::Unpacked;
use crate::formats::pack::Pack;
use crate::formats::paraver::{self, ScanOptions};
use crate::formats::{Trace, otf2, probe};
use crate::runtime::{Settings, progress};
use crate::store::Location;
use crate::{Error, Result, Warning, WarningKind};

const MAX_NAME_BYTES: usize = 255;

/// A trace to ingest.
pub(crate) struct Source {
    pub name: String,
    pub file: Location,
    format: Format,
    /// Warnings do not name it.
    is_temporary: bool,
}

#[derive(PartialEq)]
enum Format {
    Paraver,
    Otf2,
    Probe,
    Pack,
}

/// A trace as an argument gives it.
struct Given<'a> {
    name: Option<&'a str>,
    file: Location,
}

/// The file at `path`, or the one trace in the folder there.
pub(crate) fn locate(path: &str, settings: &Settings) -> Result<Location> {
    let location = Location::parse(path, settings)?;
    let head = location.head();
    if let Ok(Some(_)) = head {
        return Ok(location);
    }
    if let Err(Error::Unreachable { .. }) = head {
        return head.map(|_| location);
    }
    // A listing's failure has a body that names its cause, which the answer to HEAD has not.
    let mut files = location.files().map_err(|failure| match head {
        Err(earlier) if location.disk_path().is_some() => earlier,
        _ => failure,
    })?;
    let is_folder = !files.is_empty() || location.disk_path().is_some_and(|path| path.is_dir());
    files.retain(|file| file.trace_stem().is_some() && !file.name().starts_with("._"));
    match files.as_slice() {
        [only] => Ok(only.clone()),
        [] if is_folder => Err(Error::file(location, "this folder holds no trace")),
        [] => Err(location.head().err().unwrap_or_else(|| Error::file(&location, "no such file"))),
        several => {
            let names: Vec<&str> = several.iter().map(Location::name).collect();
            Err(Error::file(
                location,
                format!("this folder holds several traces ({}); name those to read", names.join(", ")),
            ))
        }
    }
}

/// Resolves `[NAME=]PATH` arguments.
pub(super) fn resolve(arguments: &[String], settings: &Settings, warnings: &mut Vec<Warning>) -> Result<Vec<Source>> {
    let mut traces: Vec<Given> = Vec::new();
    for argument in arguments {
        let given = Given::parse(argument, settings)?;
        if traces.iter().any(|other| other.name == given.name && other.file.is_same_file(&given.file)) {
            warnings.push(
                WarningKind::Input.says(format!("{}: the same trace is given twice, and is read once", given.file)),
            );
        } else {
            traces.push(given);
        }
    }
    let names = run_names(&traces)?;
    names.into_iter().zip(traces).map(|(name, given)| Source::new(name, given.file)).collect()
}

impl<'a> Given<'a> {
    fn parse(argument: &'a str, settings: &Settings) -> Result<Self> {
        if let Some((name, path)) = argument.split_once('=')
            && !name.contains('/')
            && !Path::new(argument).exists()
        {
            return Ok(Self { name: Some(name), file: locate(path, settings)? });
        }
        Ok(Self { name: None, file: locate(argument, settings)? })
    }

    /// The name of its run, unless another trace wants that too.
    fn preferred_name(&self) -> String {
        if let Some(name) = self.name {
            return name.to_owned();
        }
        let folder = folder_name(&self.file);
        match self.file.stem() {
            "traces" | "" if !folder.is_empty() => folder,
            stem => stem.to_owned(),
        }
    }
}

fn folder_name(file: &Location) -> String {
    file.parent().name().to_owned()
}

fn folder_and_stem(file: &Location) -> String {
    format!("{}-{}", folder_name(file), file.stem())
}

/// A different name for each trace. One that the user gave is never changed.
fn run_names(traces: &[Given]) -> Result<Vec<String>> {
    let mut names: Vec<String> = traces.iter().map(Given::preferred_name).collect();
    let fallbacks: [fn(&Location) -> String; 2] = [folder_name, folder_and_stem];
    for fallback in fallbacks {
        for index in colliding(&names) {
            if traces[index].name.is_none() {
                names[index] = fallback(&traces[index].file);
            }
        }
    }
    if let Some(&index) = colliding(&names).first() {
        return Err(Error::Refused(format!(
            "two traces would both be the run '{}'; name them, as in NAME=PATH",
            names[index]
        )));
    }
    Ok(names)
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(Error::Usage(format!("a run's name must be 1 to {MAX_NAME_BYTES} bytes of printable text")));
    }
    Ok(())
}

fn colliding(names: &[String]) -> Vec<usize> {
    let mut counts = HashMap::<&str, usize>::new();
    for name in names {
        *counts.entry(name).or_default() += 1;
    }
    (0..names.len()).filter(|&index| counts[names[index].as_str()] > 1).collect()
}

/// The file with this extension beside a trace, and its content.
pub(crate) fn side_file(trace: &Location, extension: &str) -> Result<Option<(String, bytes::Bytes)>> {
    for extension in [extension.to_owned(), extension.to_uppercase()] {
        let file = trace.beside(&extension);
        if let Some(content) = file.read(paraver::MAX_PCF_BYTES)? {
            return Ok(Some((file.to_string(), content)));
        }
    }
    Ok(None)
}

/// Opens a Paraver trace. A progress bar follows the reading.
pub(crate) fn paraver_input(file: &Location) -> Result<paraver::Input> {
    let (content, size) = file.open()?;
    let bar = progress::bar(&format!("reading {}", file.name()), Some(size));
    let prv = Box::new(bar.wrap_read(content));
    let pcf = side_file(file, "pcf")?;
    let row = side_file(file, "row")?.map(|(_name, content)| content);
    Ok(paraver::Input { prv_name: file.to_string(), prv, pcf, row })
}

impl Format {
    fn of(file: &Location) -> Result<Self> {
        Ok(match file.extension().as_str() {
            "otf2" => Self::Otf2,
            "probe" => Self::Probe,
            _ if Pack::is_one(file)? => Self::Pack,
            _ => Self::Paraver,
        })
    }
}

/// What a source holds.
pub(super) enum Content {
    Trace(Trace),
    Pack(Box<Unpacked>),
}

impl Source {
    pub fn about_to_be_deleted(self) -> Self {
        Self { is_temporary: true, ..self }
    }

    /// A warning of what was found in it.
    pub(super) fn warning(&self, finding: String) -> Warning {
        WarningKind::Input.says(if self.is_temporary { finding } else { format!("{}: {finding}", self.file) })
    }

    pub fn new(name: String, file: Location) -> Result<Self> {
        check_name(&name)?;
        Ok(Self { name, format: Format::of(&file)?, file, is_temporary: false })
    }

    pub(super) fn checksum(&self, settings: &Settings) -> Result<String> {
        if self.format == Format::Paraver {
            return paraver_input(&self.file)?.checksum();
        }
        match self.open(settings, false)? {
            Content::Trace(trace) => trace.read_checksum(settings.thread_count()),
            Content::Pack(pack) => Ok(pack.run.checksum),
        }
    }

    pub(super) fn open(&self, settings: &Settings, allow_truncated: bool) -> Result<Content> {
        let trace = match self.format {
            Format::Paraver => {
                let options = ScanOptions {
                    workers: settings.workers(super::WORKER_BYTES),
                    block_bytes: paraver::BLOCK_BYTES,
                    budget_bytes: super::BIN_BUDGET_BYTES,
                    allow_truncated,
                };
                let input = paraver_input(&self.file)?;
                Trace::Paraver(Box::new(paraver::Trace::read(input, options)?))
            }
            Format::Otf2 => Trace::Otf2(Box::new(otf2::Trace::open(&self.file)?)),
            Format::Probe => Trace::Probe(Box::new(probe::Trace::open(&self.file)?)),
            Format::Pack => return Ok(Content::Pack(Box::new(Unpacked::read(&self.file, settings)?))),
        };
        Ok(Content::Trace(trace))
    }
}
