//! The labels in a `.pcf` file, and the names and sites that they spell.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::types::{self, RegionType};
use crate::model::samples::UNRESOLVED;
use crate::model::{Counter, Label, Region};

pub(super) const MAX_BYTES: u64 = 256 << 20;
const MAX_LABELS: usize = 2_000_000;
const MAX_LABEL_BYTES: usize = 64 << 10;

#[derive(Debug)]
struct EventType {
    label: String,
    /// The blocks of values that it shares.
    blocks: Vec<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Pcf {
    types: BTreeMap<u64, EventType>,
    blocks: Vec<FxHashMap<u64, String>>,
}

impl Pcf {
    /// Lines that make no sense are passed over, as Paraver does.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        enum Section {
            Types,
            Values,
            Other,
        }
        let mut pcf = Self::default();
        let mut section = Section::Other;
        let mut labels = 0;
        let text = String::from_utf8_lossy(bytes);
        for (index, line) in text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim).enumerate() {
            if line.len() > MAX_LABEL_BYTES {
                let number = text.split_inclusive(['\n', '\r']).take(index).filter(|l| l.ends_with('\n')).count() + 1;
                return Err(format!(
                    "line {number}: a label is longer than the limit of {} KiB",
                    MAX_LABEL_BYTES >> 10
                ));
            }
            let block = pcf.blocks.len().wrapping_sub(1);
            match (line, &section, numbered(line)) {
                ("EVENT_TYPE", ..) => {
                    pcf.blocks.push(FxHashMap::default());
                    section = Section::Types;
                }
                ("VALUES", Section::Types, _) => section = Section::Values,
                (_, Section::Types, Some((_gradient, rest))) => {
                    let Some((event_type, label)) = numbered(rest) else { continue };
                    pcf.add_type(event_type, label, block);
                }
                (_, Section::Values, Some((value, label))) => {
                    pcf.blocks[block].entry(value).or_insert_with(|| label.to_owned());
                }
                _ => {
                    if line.starts_with(|c: char| c.is_ascii_uppercase()) && !line.starts_with("PRECISION") {
                        section = Section::Other;
                    }
                    continue;
                }
            }
            labels += 1;
            if labels > MAX_LABELS {
                return Err(format!("more than the limit of {MAX_LABELS} labels"));
            }
        }
        Ok(pcf)
    }

    fn add_type(&mut self, event_type: u64, label: &str, block: usize) {
        // A type is 32 bits wide, and Extrae prints the large ones as negative.
        let event_type = if (event_type as i64) < 0 { u64::from(event_type as u32) } else { event_type };
        let known =
            self.types.entry(event_type).or_insert_with(|| EventType { label: label.to_owned(), blocks: Vec::new() });
        known.blocks.push(block);
    }

    pub fn value(&self, event_type: u64, value: u64) -> Option<&str> {
        let blocks = &self.types.get(&event_type)?.blocks;
        blocks.iter().find_map(|&block| self.blocks[block].get(&value)).map(String::as_str)
    }

    /// Whether the labels show that a type is not what we take it for.
    pub fn gives_other_meaning(&self, event_type: u64) -> bool {
        let label = |event_type| self.types.get(&event_type).map(|known| known.label.as_str());
        match event_type {
            // Extrae's on-line analysis has this type too.
            types::ORIGIN => label(types::ORIGIN).is_some_and(|label| label != types::ORIGIN_LABEL),
            _ if types::NEW_OPENMP.contains(&event_type) => {
                !self.types.is_empty() && !label(types::OMP_RUNTIME).is_some_and(|label| label.contains("OpenMP"))
            }
            _ => false,
        }
    }

    /// The region that a value of a type enters, with the value that gives its line.
    pub fn region(&self, of_type: &RegionType, function: u64, line: Option<u64>, is_verbatim: bool) -> Region {
        let name = self.value(of_type.function, function).map(|label| if is_verbatim { label } else { in_full(label) });
        let name = name.filter(|name| is_verbatim || is_resolved(name));
        let place = line.and_then(|line| self.value(of_type.line, line));
        let place = if is_verbatim { place.map(str::to_owned) } else { place.and_then(file_and_line) };
        placed(name.map_or_else(|| format!("FUNCTION_{function}"), str::to_owned), place.as_deref())
    }

    /// The function and the line of a sample.
    pub fn sampled(&self, function: u64, line: Option<u64>) -> Region {
        let name = self.value(types::SAMPLED_FUNCTION, function).and_then(function_name);
        let place = line.and_then(|line| self.value(types::SAMPLED_LINE, line)).and_then(file_and_line);
        placed(name.unwrap_or(UNRESOLVED).to_owned(), place.as_deref())
    }

    pub fn call_name(&self, event_type: u64, value: u64) -> String {
        let known = || types::MPI_VALUES.iter().find(|(known, _)| *known == value).map(|(_, name)| *name);
        let label = self.value(event_type, value).filter(|label| !label.is_empty());
        label.or_else(known).map_or_else(|| format!("MPI_Unknown_{value}"), str::to_owned)
    }

    /// `None` if the type has no label.
    pub fn counter(&self, event_type: u64) -> Option<Counter> {
        let label = self.types.get(&event_type)?.label.as_str();
        if label.is_empty() {
            return None;
        }
        let (name, description) = name_then_text(label).or_else(|| name_in_brackets(label)).unwrap_or((label, ""));
        let description = description.trim().to_owned();
        Some(Counter { description, paraver_type: Some(event_type), ..Counter::named(name) })
    }

    /// One step of a call path, `function (file:line)`, from the (type, value) of each part. Either may be unknown.
    pub fn frame(&self, function: Option<(u64, u64)>, line: Option<(u64, u64)>) -> Option<String> {
        let label = |event: Option<(u64, u64)>| event.and_then(|(event_type, value)| self.value(event_type, value));
        match (label(function).and_then(function_name), label(line).and_then(file_and_line)) {
            (Some(function), Some(line)) => Some(format!("{function} ({line})")),
            (function, line) => function.map(str::to_owned).or(line),
        }
    }
}

/// `place` is `file:line`.
fn placed(name: String, place: Option<&str>) -> Region {
    let (file, line) = place.and_then(|place| place.rsplit_once(':')).unwrap_or_default();
    Region {
        name: Label::new(name),
        file: (!file.is_empty()).then(|| Label::new(file)),
        line: line.parse().ok().filter(|&line| line > 0),
    }
}

/// Splits `12  text`.
fn numbered(line: &str) -> Option<(u64, &str)> {
    let (number, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let number = number.parse().ok().or_else(|| number.parse::<i64>().ok().map(|negative| negative as u64))?;
    Some((number, rest.trim_start()))
}

/// Splits `NAME [text]` and `NAME ([text])`.
fn name_then_text(label: &str) -> Option<(&str, &str)> {
    let (name, rest) = label.split_once(char::is_whitespace)?;
    let between = |open: &str, close: &str| {
        let text = rest.trim().strip_prefix(open)?;
        Some(text.strip_suffix(close).unwrap_or(text))
    };
    let text = between("([", "])").or_else(|| between("[", "]"))?;
    Some((name, text))
}

/// Splits `(NAME) text`.
fn name_in_brackets(label: &str) -> Option<(&str, &str)> {
    label.strip_prefix('(')?.split_once(')').filter(|(name, _)| !name.is_empty())
}

/// Extrae writes `shortened [in full]`.
fn in_full(label: &str) -> &str {
    label.strip_suffix(']').and_then(|label| label.split_once(" [")).map_or(label, |(_, full)| full)
}

fn is_resolved(name: &str) -> bool {
    !matches!(name, "" | "?" | "??" | "Unresolved" | "_NOT_Found") && !name.starts_with("0x")
}

fn function_name(label: &str) -> Option<&str> {
    Some(crate::formats::without_arguments(in_full(label))).filter(|name| is_resolved(name))
}

/// Reads `f.c:7 [f.c:7, exe]`, `7 (f.c, exe)` and `7 (f.c) [exe]`, and leaves the executable out.
fn file_and_line(label: &str) -> Option<String> {
    fn line_first(text: &str) -> Option<(&str, &str)> {
        let (line, rest) = text.split_once(" (")?;
        let file = rest.split([',', ')']).next()?;
        line.parse::<u32>().is_ok().then_some((file, line))
    }
    let full = in_full(label);
    let file_first = || full.rsplit_once(", ").map_or(full, |(place, _executable)| place).rsplit_once(':');
    let (file, line) = line_first(full).or_else(|| line_first(label)).or_else(file_first)?;
    is_resolved(file).then(|| format!("{file}:{line}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counter_labels_of_every_style_give_the_name() {
        let pcf = Pcf::parse(
            b"EVENT_TYPE\r\n7 1 A:B=0 [x [y]]\r\n7 2 C ([z])\n7\t3\t(D) some text\n0 4 Total cycles (Total)\n0 -1 E",
        );
        let pcf = pcf.unwrap();
        let found =
            [1, 2, 3, 4, u64::from(u32::MAX)].map(|id| pcf.counter(id).map(|c| c.name + "|" + &c.description).unwrap());
        assert_eq!(found, ["A:B=0|x [y]", "C|z", "D|some text", "Total cycles (Total)|", "E|"]);
    }

    #[test]
    fn sites_leave_out_the_executable_and_the_arguments() {
        for label in ["f.c:7 [f.c:7, exe]", "7 (f.c, exe)", "7 (f.c) [exe]", "7 (f..c) [7 (f.c, exe)]", "f.c:7"] {
            assert_eq!(file_and_line(label).as_deref(), Some("f.c:7"), "{label}");
        }
        assert_eq!(["??:0 [??:0, ??]", "0 (Unresolved)"].map(file_and_line), [None, None]);
        assert_eq!(function_name("Sweep(std::vector [Sweep(std::vector<int>, bool)]"), Some("Sweep"));
        assert_eq!(function_name("A::op [A::operator()(int)]"), Some("A::operator()"));
    }
}
