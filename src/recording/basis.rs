//! What a run of a series was made from: its programs, the files that it read, its environment and its standard input.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Input, Job, program, secrets};
use crate::columnar::{BatchExt, constant};
use crate::formats::probe::{Findings, Loaded};
use crate::lake::{BASIS, DataFile, Lake, Run, Staging, TableFiles};
use crate::model::hash;
use crate::runtime::{Settings, parallel_map};
use crate::{Error, Result};

/// A larger file is known by its size and date.
const MAX_HASHED_BYTES: u64 = 16 << 20;
const BLOCK_BYTES: usize = 128 << 10;
const NS_PER_SECOND: i64 = 1_000_000_000;
const STANDARD_INPUT: &str = "standard input";

/// Variables that differ between two logins or jobs that do the same. `*` stands for the rest of a name.
const OF_THE_MOMENT: &str = "\
    _ PWD OLDPWD SHLVL HOST HOSTNAME TMP TMPDIR TEMP DISPLAY XAUTHORITY COLUMNS LINES MAIL STY WINDOW WINDOWID PS1 \
    KRB5CCNAME COLORTERM LS_COLORS ENVIRONMENT TERM* TMUX* SSH_* XDG_* DBUS_* VSCODE_* JPY_* BASH_FUNC_* _ModuleTable* __LMOD* \
    SLURM* SBATCH_* SRUN_* PBS_* LSB_* LSF_* SGE_* JOB_* FLUX_* COBALT_* PMI_* PMIX_* ZE_AFFINITY_MASK CUDA_VISIBLE_DEVICES \
    ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL BURSTLAKE_* AWS_* GPG_TTY GNOME_* KONSOLE_* ITERM_* KITTY_* WT_* WSL_INTEROP \
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_* GITHUB_* RUNNER_* CI_*";
/// These of them decide how the program runs.
const OF_THE_JOB: [&str; 3] = ["SLURM_NTASKS", "SLURM_CPUS_PER_TASK", "SLURM_JOB_NUM_NODES"];
/// Sites put this number into the paths of a job's scratch folders.
const JOB_IDS: [&str; 3] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"];
const MIN_JOB_ID_BYTES: usize = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Basis {
    /// When the run began, by the clock of the file system.
    began_ns: i64,
    /// In the order of [`Findings::loaded`], and then those that the command names.
    programs: Vec<Program>,
    inputs: Vec<ReadFile>,
    /// A hash of each one's value.
    variables: BTreeMap<String, String>,
    standard_input: String,
    /// The optional counters that this processor turned out to lack.
    pub uncountable: Vec<String>,
    /// As in [`Findings`].
    pub is_hot: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Program {
    path: String,
    is_loaded: bool,
    is_executable: bool,
    is_late: bool,
    state: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct ReadFile {
    path: String,
    /// Of what it held when it was opened.
    digest: i64,
    changed_ns: i64,
    /// After the run.
    state: String,
}

/// Changes with what a file holds from its position on.
pub(super) fn state_of(file: &mut File) -> std::io::Result<String> {
    let status = file.metadata()?;
    if status.len() > MAX_HASHED_BYTES {
        return Ok(format!("{} {}.{}", status.len(), status.mtime(), status.mtime_nsec()));
    }
    let mut hasher = Xxh3::new();
    std::io::copy(&mut BufReader::with_capacity(BLOCK_BYTES, file), &mut hasher)?;
    Ok(hash::checksum(hasher.digest128()))
}

/// It is empty for a file that is gone, or that only the ranks' hosts have.
fn state_at(path: &str) -> String {
    let file = Some(Path::new(path)).filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
    file.and_then(|mut file| state_of(&mut file).ok()).unwrap_or_default()
}

/// The state in which a run found a file, which had last been changed at this time. If it has changed since, no other is like it.
fn state_as_found(path: &str, changed_ns: i64) -> String {
    let now_ns = Path::new(path).metadata().map(|now| nanoseconds(now.ctime(), now.ctime_nsec()));
    if now_ns.is_ok_and(|now_ns| now_ns != changed_ns) { format!("as of {changed_ns}") } else { state_at(path) }
}

pub(super) fn nanoseconds(seconds: i64, rest_ns: i64) -> i64 {
    seconds.saturating_mul(NS_PER_SECOND).saturating_add(rest_ns)
}

fn is_of_the_moment(name: &str) -> bool {
    let fits = |pattern: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
    !OF_THE_JOB.contains(&name) && OF_THE_MOMENT.split_whitespace().any(fits)
}

/// A secret is left out, because a hash of a weak one gives it away.
fn variables() -> BTreeMap<String, String> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    let job_id = JOB_IDS.iter().find_map(|name| std::env::var(name).ok()).filter(|id| id.len() >= MIN_JOB_ID_BYTES);
    let mut hashes = BTreeMap::new();
    for (name, value) in std::env::vars_os().map(|(name, value)| (text(name), text(value))) {
        if !is_of_the_moment(&name) && !secrets::is_surely_secret(&name) {
            let value = job_id.as_ref().map_or(value.clone(), |id| value.replace(id, ""));
            hashes.insert(name, hash::checksum(hash::text(&secrets::without_passwords(&value))));
        }
    }
    hashes
}

fn state_of_input(input: &mut Input) -> Result<String> {
    input.state().map_err(|cause| Error::file(STANDARD_INPUT, cause))
}

fn schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("json", DataType::Utf8, false)]))
}

impl Basis {
    /// Of a run that has just ended.
    pub fn of(job: &mut Job, findings: &Findings, began_ns: i64, settings: &Settings) -> Result<Self> {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let files = Vec::from_iter(findings.loaded.iter().filter(|file| !file.is_probe));
        // A program can load hundreds of libraries, and the allocation is idle meanwhile.
        let loaded = parallel_map(settings.thread_count(), &files, |file| {
            let path = text(&file.path);
            let state = state_as_found(&path, file.changed_ns);
            Ok(Program { path, is_loaded: true, is_executable: file.is_executable, is_late: file.is_late, state })
        })?;
        let named = program::named(job.words).into_iter().map(|path| {
            let path = text(&path);
            Program { state: state_at(&path), path, is_loaded: false, is_executable: false, is_late: false }
        });
        let mut seen = BTreeSet::new();
        let programs = loaded.into_iter().chain(named).filter(|own| seen.insert(own.path.clone()));
        let inputs = findings.inputs.iter().map(|file| {
            let path = text(&file.path);
            // One that the command itself has put there is put there anew for the next run.
            let state =
                if file.changed_ns >= began_ns { state_at(&path) } else { state_as_found(&path, file.changed_ns) };
            ReadFile { path, digest: file.digest, changed_ns: file.changed_ns, state }
        });
        Ok(Self {
            began_ns,
            programs: programs.collect(),
            inputs: inputs.collect(),
            variables: variables(),
            standard_input: state_of_input(&mut job.input)?,
            uncountable: Vec::new(),
            is_hot: findings.is_hot,
        })
    }

    /// The executables and libraries that the ranks had loaded.
    pub fn loaded(&self) -> Vec<Loaded> {
        let loaded = |program: &Program| Loaded {
            path: program.path.clone().into(),
            changed_ns: 0,
            is_executable: program.is_executable,
            is_late: program.is_late,
            is_probe: false,
            is_of_program: false,
        };
        self.programs.iter().filter(|program| program.is_loaded).map(loaded).collect()
    }

    /// Why a run that began now would not be of the same series, if that can be seen without running it.
    pub fn change_since(&self, input: &mut Input) -> Result<Option<String>> {
        let programs = self.programs.iter().map(|own| (&own.path, &own.state));
        let mut files = programs.chain(self.inputs.iter().map(|own| (&own.path, &own.state)));
        if let Some((path, _)) = files.find(|(path, state)| state_at(path) != **state) {
            return Ok(Some(format!("{path} has changed")));
        }
        if let Some(variable) = self.variable_unlike(&variables()) {
            return Ok(Some(format!("{variable} has changed")));
        }
        if self.standard_input == Input::PIPED {
            return Ok(Some("standard input came through a pipe, and so may have changed".to_owned()));
        }
        Ok((state_of_input(input)? != self.standard_input).then(|| format!("{STANDARD_INPUT} has changed")))
    }

    fn variable_unlike(&self, others: &BTreeMap<String, String>) -> Option<String> {
        let mut names = others.keys().chain(self.variables.keys());
        let name = names.find(|name| others.get(*name) != self.variables.get(*name))?;
        Some(format!("the variable {name}"))
    }

    /// The file or variable that a run of another series had otherwise, whichever of the two came first.
    pub fn difference_from(&self, other: &Self) -> Option<String> {
        let (earlier, later) = if self.began_ns <= other.began_ns { (self, other) } else { (other, self) };
        later.change_from(earlier).or_else(|| self.variable_unlike(&other.variables))
    }

    /// An input that was there before the run, and that the command has deleted.
    pub fn deleted_input(&self) -> Option<&str> {
        let is_deleted = |own: &&ReadFile| {
            // The folder of a file on another host is missing too.
            let has_folder = Path::new(&own.path).parent().is_some_and(Path::exists);
            own.changed_ns < self.began_ns && has_folder && !Path::new(&own.path).exists()
        };
        self.inputs.iter().find(is_deleted).map(|own| own.path.as_str())
    }

    /// What this run did not find as the first run of its series did.
    pub fn change_from(&self, first: &Self) -> Option<String> {
        let states: BTreeMap<&str, &str> = first.programs.iter().map(|own| (&*own.path, &*own.state)).collect();
        let rebuilt = self.programs.iter().find(|own| states.get(&*own.path).is_some_and(|state| *state != own.state));
        // A script may give each run its own copy of a file, under another name.
        let digests = |basis: &Self| basis.inputs.iter().map(|own| own.digest).collect::<BTreeSet<i64>>();
        let (own_digests, first_digests) = (digests(self), digests(first));
        let first_paths: BTreeSet<&str> = first.inputs.iter().map(|own| own.path.as_str()).collect();
        let is_from_earlier_run = |own: &ReadFile| (first.began_ns..=self.began_ns).contains(&own.changed_ns);
        let mut unlike = self.inputs.iter().filter(|own| !first_digests.contains(&own.digest));
        let changed = unlike.find(|own| first_paths.contains(own.path.as_str()) || is_from_earlier_run(own));
        let mut unread = first.inputs.iter().filter(|own| !own_digests.contains(&own.digest));
        let gone = unread.find(|own| own.changed_ns < first.began_ns && !Path::new(&own.path).exists());
        let path = rebuilt.map(|own| &own.path).or(changed.or(gone).map(|own| &own.path));
        path.cloned().or_else(|| (self.standard_input != first.standard_input).then(|| STANDARD_INPUT.to_owned()))
    }

    pub fn save(&self, staging: &Staging) -> Result<DataFile> {
        let mut writer = staging.writer(schema())?;
        writer.write(&[("json", constant(&serde_json::json!(self).to_string(), 1))])?;
        writer.finish()
    }

    pub fn load(lake: &Lake, run: &Run) -> Result<Self> {
        let table = TableFiles { schema: schema(), files: run.files.0.get(BASIS).cloned().unwrap_or_default() };
        let texts = lake.read_rows(&table, &table.pieces(), &["json"])?.texts("json")?;
        let text = texts.first().and_then(|text| text.as_deref()).unwrap_or_default();
        serde_json::from_str(text)
            .map_err(|cause| Error::Data(format!("what {} was made from is lost: {cause}", run.name)))
    }
}
