//! Names the code between two calls, by both its ends and by the innermost function that holds them.

use datafusion::arrow::array::RecordBatch;
use rustc_hash::FxHashMap;

use super::branches::Branches;
use super::ends::{self, ENDS, End, EndTexts, holder};
use crate::Result;
use crate::columnar::{BatchExt, texts};
use crate::engine::hash_rows;
use crate::model::timeline::Frame;

/// A name lists so many of the calls at one end.
const MAX_CALLS_NAMED: usize = 3;

struct Name<'a> {
    site: String,
    function: Option<&'a str>,
}

/// With `site` and `function` first, and [`ENDS`] last. No two rows have the same `site`.
pub(super) fn named(rows: &RecordBatch, branches: &Branches) -> Result<RecordBatch> {
    let own_texts = (0..rows.num_rows()).map(|row| ends::texts_at(rows, row)).collect::<Result<Vec<EndTexts>>>()?;
    let ends: Vec<[End; 2]> = own_texts.iter().map(End::both).collect();
    let mut names = Vec::new();
    for (own, way) in own_texts.iter().zip(hash_rows(rows.select(&ENDS)?.columns())?) {
        let ways: Vec<[End; 2]> = std::iter::once(own).chain(branches.others_in_row(way)).map(End::both).collect();
        names.push(Name::of(&ways));
    }
    tell_apart(&mut names, &ends);
    let mut named =
        vec![("site", texts(&names, |name| Some(&name.site))), ("function", texts(&names, |name| name.function))];
    let (ends, figures): (Vec<_>, Vec<_>) = rows.named_columns().into_iter().partition(|(name, _)| ENDS.contains(name));
    named.extend(figures.into_iter().chain(ends));
    Ok(RecordBatch::try_from_iter(named)?)
}

impl<'a> Name<'a> {
    /// Of a row's ways, the one with the most time first.
    fn of(ways: &[[End<'a>; 2]]) -> Self {
        if ways.iter().flatten().all(|end| end.call.is_none() && end.frames.is_empty()) {
            return Self { site: "no calls".to_owned(), function: None };
        }
        let holders = || ways.iter().filter_map(holder);
        let holds_all = |[frame, _]: &[Frame; 2]| {
            ways.iter().flatten().all(|end| end.frames.iter().any(|own| own.function == frame.function))
        };
        let shared = holders().find(holds_all).or(holders().next());
        let is_one_place = shared.is_some_and(|[first, _]| holders().flatten().all(|frame| frame == first));
        let calls_at = |side: usize, without_call: &str| {
            let text = |way: &[End; 2]| {
                let call = way[side].call.unwrap_or(without_call);
                let place = match holder(way) {
                    Some(_) if is_one_place => None,
                    Some(frames) => frames[side].place,
                    None => way[side].frames.first().map(|frame| frame.text),
                };
                place.map_or(call.to_owned(), |place| format!("{call} at {place}"))
            };
            either(ways.iter().map(text))
        };
        let between = format!("{} → {}", calls_at(0, "start"), calls_at(1, "end"));
        let site = match shared {
            Some([frame, _]) if is_one_place => format!("{}: {between}", frame.text),
            Some([frame, _]) => format!("{}: {between}", frame.function),
            None => between,
        };
        Self { site, function: shared.map(|[frame, _]| frame.function).filter(|function| !function.is_empty()) }
    }
}

/// The distinct texts, with `or` between them.
fn either(texts: impl Iterator<Item = String>) -> String {
    let mut distinct = Vec::new();
    for text in texts {
        if !distinct.contains(&text) {
            distinct.push(text);
        }
    }
    if distinct.len() > MAX_CALLS_NAMED {
        distinct.truncate(MAX_CALLS_NAMED - 1);
        distinct.push("others".to_owned());
    }
    distinct.join(" or ")
}

/// Adds to equal names a frame that the others lack, or else a number.
fn tell_apart(names: &mut [Name], ends: &[[End; 2]]) {
    let frames = |row: usize| ends[row].iter().flat_map(|end| end.frames.iter().copied());
    for rows in namesakes(names) {
        for &row in &rows {
            let is_telling = |frame: &Frame| rows.iter().any(|&other| frames(other).all(|theirs| theirs != *frame));
            names[row].site.extend(frames(row).find(is_telling).map(|frame| format!(", through {}", frame.text)));
        }
    }
    for rows in namesakes(names) {
        for (row, number) in rows.into_iter().zip(1..) {
            names[row].site += &format!(" [{number}]");
        }
    }
}

fn namesakes(names: &[Name]) -> Vec<Vec<usize>> {
    let mut rows = FxHashMap::<&str, Vec<usize>>::default();
    for (row, name) in names.iter().enumerate() {
        rows.entry(&name.site).or_default().push(row);
    }
    rows.into_values().filter(|rows| rows.len() > 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(from: &str, to: &str) -> String {
        let texts = ["MPI_Send", from, "MPI_Send", to].map(|text| Some(text.to_owned()));
        Name::of(&[End::both(&texts)]).site
    }

    #[test]
    fn a_function_holds_its_calls_in_fortran_and_without_debug_information() {
        let fortran = site("step+0x12 (s.f90:6) < main+0x80 (s.f90:19)", "step+0x34 (s.f90:9) < main+0x80 (s.f90:19)");
        assert_eq!(fortran, "step: MPI_Send at s.f90:6 → MPI_Send at s.f90:9");
        let without_lines = site("step (app+0x12) < main (app+0x80)", "step (app+0x34) < main (app+0x80)");
        assert_eq!(without_lines, "step: MPI_Send at app+0x12 → MPI_Send at app+0x34");
        let of_two_calls = site("step (app+0x34) < main (app+0x80)", "step (app+0x12) < main (app+0x90)");
        assert_eq!(of_two_calls, "main: MPI_Send at app+0x80 → MPI_Send at app+0x90");
    }

    #[test]
    fn a_site_is_named_after_the_innermost_call_that_holds_both_ends() {
        let between_calls_of_a_wrapper =
            site("send (c.c:1) < sweep (s.c:8) < main (m.c:3)", "send (c.c:1) < sweep (s.c:9) < main (m.c:3)");
        assert_eq!(between_calls_of_a_wrapper, "sweep: MPI_Send at s.c:8 → MPI_Send at s.c:9");
        let with_cut_stacks = site("a (a.c:1) < b (b.c:2) < solve (s.c:3)", "solve (s.c:4) < main (m.c:5)");
        assert_eq!(with_cut_stacks, "solve: MPI_Send at s.c:3 → MPI_Send at s.c:4");
        assert_eq!(site("a (a.c:1)", "b (b.c:2)"), "MPI_Send at a (a.c:1) → MPI_Send at b (b.c:2)");
    }
}
