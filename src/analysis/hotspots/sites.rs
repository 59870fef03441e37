//! Names the code between two calls, by both its ends and by the innermost function that holds them.

use datafusion::arrow::array::RecordBatch;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::columnar::{BatchExt, texts};
use crate::model::timeline::{Frame, frame_text, frames};

pub(super) const ENDS: [&str; 4] = ["prev_call", "prev_site", "next_call", "next_site"];

/// One end of a stretch of code.
struct End<'a> {
    call: Option<&'a str>,
    /// The innermost first.
    frames: Vec<Frame<'a>>,
}

struct Name<'a> {
    site: String,
    function: Option<&'a str>,
}

/// With `site` and `function` first, and [`ENDS`] last. No two rows have the same `site`.
pub(super) fn named(rows: &RecordBatch) -> Result<RecordBatch> {
    let columns = ENDS.iter().map(|name| rows.texts(name)).collect::<Result<Vec<_>>>()?;
    let ends_of =
        |row: usize| [End::new(&columns[0][row], &columns[1][row]), End::new(&columns[2][row], &columns[3][row])];
    let ends: Vec<[End; 2]> = (0..rows.num_rows()).map(ends_of).collect();
    let mut names: Vec<Name> = ends.iter().map(Name::of).collect();
    tell_apart(&mut names, &ends);
    let mut named =
        vec![("site", texts(&names, |name| Some(&name.site))), ("function", texts(&names, |name| name.function))];
    let (ends, figures): (Vec<_>, Vec<_>) = rows.named_columns().into_iter().partition(|(name, _)| ENDS.contains(name));
    named.extend(figures.into_iter().chain(ends));
    Ok(RecordBatch::try_from_iter(named)?)
}

impl<'a> End<'a> {
    fn new(call: &'a Option<String>, site: &'a Option<String>) -> Self {
        Self { call: call.as_deref(), frames: site.as_deref().into_iter().flat_map(frames).collect() }
    }

    fn text(&self, without_call: &str, place: Option<String>) -> String {
        let call = self.call.unwrap_or(without_call);
        place.map_or(call.to_owned(), |place| format!("{call} at {place}"))
    }
}

/// The frames of both ends in the innermost function that holds them. All frames outside it must agree, as far as the
/// tracer kept them, or the ends would lie in two calls of that function.
fn holder<'a>(from: &[Frame<'a>], to: &[Frame<'a>]) -> Option<[Frame<'a>; 2]> {
    let pairs = (0..from.len()).flat_map(|inner| (0..to.len()).map(move |other| (inner, other)));
    let is_shared = |&(inner, other): &(usize, usize)| {
        let have_same_callers = || from[inner + 1..].iter().zip(&to[other + 1..]).all(|(one, another)| one == another);
        let is_same_function = from[inner].0 == to[other].0 && !to[other].0.is_empty();
        (is_same_function || from[inner] == to[other]) && have_same_callers()
    };
    let (inner, other) = pairs.filter(is_shared).min_by_key(|(inner, other)| inner + other)?;
    Some([from[inner], to[other]])
}

impl<'a> Name<'a> {
    fn of([from, to]: &[End<'a>; 2]) -> Self {
        let holder = holder(&from.frames, &to.frames);
        let between = |[from_place, to_place]: [Option<String>; 2]| {
            format!("{} → {}", from.text("start", from_place), to.text("end", to_place))
        };
        let site = match holder {
            Some([first, last]) if first == last => format!("{}: {}", frame_text(first), between([None, None])),
            Some(frames) => format!("{}: {}", frames[0].0, between(frames.map(|(_, place)| place.map(str::to_owned)))),
            None if from.call.or(to.call).is_none() && from.frames.is_empty() && to.frames.is_empty() => {
                "no calls".to_owned()
            }
            None => between([from, to].map(|end| end.frames.first().copied().map(frame_text))),
        };
        Self { site, function: holder.map(|[(function, _), _]| function).filter(|function| !function.is_empty()) }
    }
}

/// Adds to equal names a frame that the others lack, or else a number.
fn tell_apart(names: &mut [Name], ends: &[[End; 2]]) {
    let frames = |row: usize| ends[row].iter().flat_map(|end| end.frames.iter().copied());
    for rows in namesakes(names) {
        for &row in &rows {
            let is_telling = |frame: &Frame| rows.iter().any(|&other| frames(other).all(|theirs| theirs != *frame));
            names[row]
                .site
                .extend(frames(row).find(is_telling).map(|frame| format!(", through {}", frame_text(frame))));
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
        let [call, from, to] = ["MPI_Send", from, to].map(|text| Some(text.to_owned()));
        Name::of(&[End::new(&call, &from), End::new(&call, &to)]).site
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
