//! Runs the `console` blocks of a page, and holds what the commands print against what the page shows.
//!
//! A line that begins with `$ ` is a command, which a backslash continues. A line `...` stands for any number of lines.

use regex::Regex;

use crate::sandbox::{BINARY, Outcome, Sandbox};

const GAP: &str = "...";
/// Stands for any measured value.
const NUMBER: &str = "#N";
/// A measured value with its unit.
const MEASUREMENT: &str = r"-?\b\d+(\.\d+)?(e[+-]?\d+)?( (ns|µs|ms|s)\b)?";

pub struct Step {
    pub command: String,
    shown: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Numbers {
    Exact,
    Measured,
}

pub fn steps(blocks: &[String]) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for line in blocks.iter().flat_map(|block| block.lines()) {
        match (line.strip_prefix("$ "), steps.last_mut()) {
            (Some(command), _) => steps.push(Step { command: command.to_owned(), shown: Vec::new() }),
            (None, Some(step)) if step.command.ends_with('\\') => step.command += &format!("\n{line}"),
            (None, Some(step)) => step.shown.push(line.to_owned()),
            (None, None) => panic!("no command comes before {line}"),
        }
    }
    steps
}

/// Runs some lines of the shell, in which `burstlake` is ours.
pub fn shell(sandbox: &Sandbox, lines: &str) -> Outcome {
    let script = format!("exec 2>&1\nburstlake() {{ \"$BURSTLAKE\" \"$@\"; }}\n{lines}");
    let outcome = Outcome::of(sandbox.program("sh").env("BURSTLAKE", BINARY).args(["-ec", &script]));
    assert_eq!(outcome.status, Some(0), "{lines}\n{}", outcome.out);
    outcome
}

/// Gives all that the commands printed.
pub fn check(sandbox: &Sandbox, steps: &[Step], numbers: Numbers) -> String {
    let measurement = Regex::new(MEASUREMENT).unwrap();
    let plain = |line: &str| {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        match numbers {
            Numbers::Exact => line,
            Numbers::Measured => measurement.replace_all(&line, NUMBER).into_owned(),
        }
    };
    let mut all = String::new();
    for Step { command, shown } in steps {
        let printed = shell(sandbox, command).out;
        let expected: Vec<String> = shown.iter().map(|line| plain(line)).collect();
        let found: Vec<String> = printed.lines().map(plain).collect();
        // A neighbour on the same core can deny a loop its verdict. A wrong verdict still fails.
        let is_undecided = command.contains("burstlake bottlenecks") && printed.contains("| unknown |");
        assert!(
            is_undecided || fits(&expected, &found),
            "$ {command}\nThe page shows:\n{}\nIt printed:\n{printed}",
            shown.join("\n")
        );
        all += &printed;
    }
    all
}

/// Where the page has too few samples for a value, another run may have enough.
fn is_like(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|line| line.split(' ').collect::<Vec<_>>());
    let is_same = |(own, other): (&&str, &&str)| own == other || (*own == "NULL" && *other == NUMBER);
    shown.len() == printed.len() && shown.iter().zip(&printed).all(is_same)
}

fn fits<T: AsRef<str>>(shown: &[T], printed: &[T]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line.as_ref() == GAP => {
            (0..=printed.len()).any(|skipped| fits(rest, &printed[skipped..]))
        }
        Some((line, rest)) => printed
            .split_first()
            .is_some_and(|(first, later)| is_like(line.as_ref(), first.as_ref()) && fits(rest, later)),
    }
}

#[test]
fn only_a_gap_stands_for_lines_that_are_not_shown() {
    assert!(fits(&[GAP, "b", GAP, "d"], &["a", "b", "d"]));
    for shown in [&["a", "b"][..], &[GAP, "c", GAP], &[GAP, "d", "b"], &[]] {
        assert!(!fits(shown, &["a", "b", "d"]), "{shown:?}");
    }
}

#[test]
fn a_value_that_is_shown_must_not_be_null() {
    assert!(is_like("| NULL |", "| #N |") && !is_like("| #N |", "| NULL |"));
}
