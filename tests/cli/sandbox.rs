//! A scratch folder in which the binary runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_burstlake");

pub struct Sandbox {
    folder: tempfile::TempDir,
    pub variables: Vec<(String, String)>,
}

pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code(), out, err }
    }

    /// Expects this status, and each of these texts on standard error.
    #[track_caller]
    pub fn says(self, status: i32, texts: &[&str]) -> Self {
        let is_right = self.status == Some(status) && texts.iter().all(|text| self.err.contains(text));
        assert!(is_right, "expected {status} and {texts:?}, got {:?}: {}", self.status, self.err);
        self
    }
}

pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn sample(run: u32) -> String {
    project(&format!("tests/data/run{run}.prv.gz"))
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Default::default()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    /// With the sample merged.
    pub fn merged() -> Self {
        let sandbox = Self::new();
        sandbox.ok(&["merge", &sample(1), &sample(2), &sample(3)]);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// No setting of the user's, such as a lake, a proxy or a cloud account, reaches the program.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().env("HOME", self.folder.path()).stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).envs(self.variables.clone());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Outcome {
        let outcome = self.run(args);
        assert_eq!(outcome.status, Some(0), "{args:?}: {}", outcome.err);
        outcome
    }

    /// Expects status 1, one message that holds `words`, and no change to any file.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], words: &str) -> String {
        let before = self.files("");
        let Outcome { status, err, .. } = self.run(args);
        assert!(status == Some(1) && err.contains(words) && err.lines().count() == 1, "{args:?}: {status:?}: {err}");
        assert!(self.files("") == before, "{args:?} changed a file");
        err
    }

    /// The rows as CSV, without the header, with a space between rows.
    #[track_caller]
    pub fn rows_in(&self, lake: &str, query: &str) -> String {
        let outcome = self.ok(&["sql", "--lake", lake, "--format", "csv", query]);
        outcome.out.lines().skip(1).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn rows(&self, query: &str) -> String {
        self.rows_in("lake", query)
    }

    /// These columns of a command's main table, in the shape of [`Self::rows`], with four decimals at most.
    #[track_caller]
    pub fn columns(&self, args: &[&str], names: &str) -> String {
        let rows: Vec<Value> = serde_json::from_str(&self.ok(&[args, &["--format", "json"]].concat()).out).unwrap();
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            number => ((number.as_f64().unwrap() * 1e4).round() / 1e4).to_string(),
        };
        let line =
            |row: &Value| names.split(' ').map(|name| cell(row.get(name).expect(name))).collect::<Vec<_>>().join(",");
        rows.iter().map(line).collect::<Vec<_>>().join(" ")
    }

    /// The lines of CSV, sorted.
    #[track_caller]
    pub fn set(&self, lake: &str, query: &str) -> Vec<String> {
        let mut lines: Vec<String> =
            self.ok(&["sql", "--lake", lake, "--format", "csv", query]).out.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    /// All that was ingested, less the runs' names.
    #[track_caller]
    pub fn tables(&self, lake: &str) -> Vec<String> {
        let tables = ["bursts", "mpi_events", "messages", "communicators", "regions", "collective_requests"];
        let queries = tables.map(|table| format!("SELECT * EXCLUDE (run) FROM {table}"));
        self.set(lake, &queries.join(";"))
    }

    /// Every file below a folder with its content, and every folder with none.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        fn walk(folder: &Path, files: &mut BTreeMap<PathBuf, Option<Vec<u8>>>) {
            for path in std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                files.insert(path.clone(), std::fs::read(&path).ok());
                walk(&path, files);
            }
        }
        let mut files = BTreeMap::new();
        walk(&self.path(folder), &mut files);
        files
    }

    /// Copies a lake of `tests/data` to `lake`.
    pub fn copy_lake(&self, name: &str) {
        let source = project(&format!("tests/data/{name}"));
        assert!(self.program("cp").args(["-R", &source, "lake"]).status().unwrap().success());
    }

    /// Checks that the tables' folders hold the files that the newest manifest names, and no others.
    #[track_caller]
    pub fn assert_tidy(&self, lake: &str) {
        let (_, manifest) = self.files(&format!("{lake}/_burstlake/manifests")).pop_last().unwrap();
        let manifest = String::from_utf8(manifest.unwrap()).unwrap();
        let mut named: Vec<PathBuf> = manifest
            .split('"')
            .filter(|word| word.ends_with(".parquet"))
            .map(|path| self.path(lake).join(path))
            .collect();
        named.sort();
        let is_data = |path: &PathBuf| path.is_file() && !path.starts_with(self.path(lake).join("_burstlake"));
        assert_eq!(self.files(lake).into_keys().filter(is_data).collect::<Vec<_>>(), named);
    }
}
