//! The docs and the help are true. Blocks marked `console` are run, and their output is checked. Those marked `sh` or `sql`
//! are run, and those marked `bash` are not, because they need a cluster or a build. `tests/python` runs those in Python.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::mpi::Mpi;
use crate::sandbox::{Sandbox, project};
use crate::transcript::{self, Numbers, Step};

/// A page whose commands have one of these words needs more than Rust, and may print measured numbers.
const WORDS_OF_TOOLS: [&str; 4] = ["record", "bottlenecks", "mpicc", "python3"];

pub struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    pub fn at(path: impl AsRef<Path>) -> Self {
        let path = Path::new(&project("")).join(path);
        Self { text: std::fs::read_to_string(&path).unwrap(), path }
    }

    fn blocks(&self, language: &str) -> Vec<String> {
        let starts = self.text.split(&format!("```{language}\n")).map(str::to_owned).collect::<Vec<_>>();
        starts.iter().skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
    }

    fn steps(&self) -> Vec<Step> {
        transcript::steps(&self.blocks("console"))
    }

    fn needs_tools(&self) -> bool {
        self.steps().iter().any(|step| step.command.split_whitespace().any(|word| WORDS_OF_TOOLS.contains(&word)))
    }

    fn is_walk(&self) -> bool {
        self.path.file_name().unwrap().to_string_lossy().starts_with("walk")
    }

    /// Runs its commands with MPI and the Python package, and gives what they printed.
    pub fn follow_with_tools(&self) -> (Sandbox, String) {
        let mut sandbox = Mpi::Open.rig().sandbox;
        // The pages use the default `mpicc` and `mpirun`.
        sandbox.variables.retain(|(name, _)| name != "MPICC");
        let package = project("python");
        let variables =
            [("OMPI_MCA_rmaps_base_oversubscribe", "1"), ("PYTHONPATH", &package), ("PYTHONDONTWRITEBYTECODE", "1")];
        sandbox.variables.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        self.prepare(&sandbox);
        let printed = transcript::check(&sandbox, &self.steps(), Numbers::Measured);
        (sandbox, printed)
    }

    /// A walk begins in a fresh clone. Any other page begins after the README's first command, which merges the sample.
    fn prepare(&self, sandbox: &Sandbox) {
        for folder in ["tests", "examples"] {
            std::os::unix::fs::symlink(project(folder), sandbox.path(folder)).unwrap();
        }
        if !self.is_walk() {
            let first = &Self::at("README.md").blocks("bash")[0];
            sandbox.ok(&first.strip_prefix("cargo run -- ").unwrap().split_whitespace().collect::<Vec<_>>());
        }
    }

    /// What a link can point to.
    fn anchors(&self) -> Vec<String> {
        let headings = self.text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
        let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
        headings
            .map(|(_, text)| text.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-"))
            .collect()
    }
}

fn pages() -> Vec<Page> {
    let files = ["", "docs", "docs/method"].into_iter().flat_map(|folder| std::fs::read_dir(project(folder)).unwrap());
    let mut paths: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.sort();
    paths.iter().map(Page::at).collect()
}

/// Those that show a measured result, but for the walks, which have tests of their own.
pub fn pages_that_need_tools() -> Vec<Page> {
    pages().into_iter().filter(|page| page.needs_tools() && !page.is_walk()).collect()
}

#[test]
fn the_commands_in_the_docs_print_what_is_shown() {
    let mut commands = 0;
    for page in pages() {
        let steps = if page.needs_tools() { Vec::new() } else { page.steps() };
        let scripts = page.blocks("sh");
        if steps.is_empty() && scripts.is_empty() {
            continue;
        }
        let sandbox = Sandbox::new();
        page.prepare(&sandbox);
        transcript::check(&sandbox, &steps, Numbers::Exact);
        transcript::shell(&sandbox, &scripts.concat());
        commands += steps.len();
    }
    assert!(commands >= 20);
}

#[test]
fn the_queries_in_the_docs_give_rows() {
    let sandbox = Sandbox::merged();
    let queries: Vec<String> = pages().iter().flat_map(|page| page.blocks("sql")).collect();
    assert!(queries.len() >= 10);
    for query in queries {
        assert!(!sandbox.rows(&query).is_empty(), "{query}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for (whole, [file, anchor]) in link.captures_iter(&page.text).map(|found| found.extract()) {
            let target = if file.is_empty() { page.path.clone() } else { page.path.parent().unwrap().join(file) };
            let has_anchor = || anchor.is_empty() || Page::at(&target).anchors().iter().any(|own| own == anchor);
            if !target.exists() || !has_anchor() {
                broken.push(format!("{}: {whole}", page.path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_command_has_an_example_a_completion_and_a_part_of_the_man_page() {
    let sandbox = Sandbox::new();
    let [help, man, bash] = [&["--help"][..], &["man"], &["completions", "bash"]].map(|args| sandbox.ok(args).out);
    let listed = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let commands = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<&str> = commands.filter(|command| !["", "help"].contains(command)).collect();
    assert!(commands.len() >= 19);
    for command in commands {
        assert!(
            sandbox.ok(&[command, "--help"]).out.contains(&format!("Example:\n  burstlake {command}")),
            "{command}"
        );
        assert!(
            man.contains(&format!(".SS {command}\n")) && bash.contains(&format!("burstlake,{command})")),
            "{command}"
        );
    }
    assert!(man.contains(r"\-\-allow\-truncated") && man.contains(r"\-\-memory\-limit"));
}
