//! The two calls around a stretch of code, and where their call paths meet.

use datafusion::arrow::array::RecordBatch;

use crate::Result;
use crate::columnar::BatchExt;
use crate::model::timeline::{Frame, frames};

pub(super) const ENDS: [&str; 4] = ["prev_call", "prev_site", "next_call", "next_site"];

/// The values of [`ENDS`].
pub(super) type EndTexts = [Option<String>; 4];

/// One end of a stretch of code.
#[derive(PartialEq)]
pub(super) struct End<'a> {
    pub call: Option<&'a str>,
    /// The innermost first.
    pub frames: Vec<Frame<'a>>,
}

pub(super) fn texts_at(rows: &RecordBatch, row: usize) -> Result<EndTexts> {
    let only_row = rows.slice(row, 1);
    let mut texts = EndTexts::default();
    for (text, name) in texts.iter_mut().zip(ENDS) {
        *text = only_row.texts(name)?.pop().flatten();
    }
    Ok(texts)
}

impl<'a> End<'a> {
    pub fn both([prev_call, prev_site, next_call, next_site]: &'a EndTexts) -> [Self; 2] {
        [(prev_call, prev_site), (next_call, next_site)].map(|(call, site)| Self {
            call: call.as_deref(),
            frames: site.as_deref().into_iter().flat_map(frames).collect(),
        })
    }

    /// How deep each of two calls lies below the innermost function that holds both. All frames outside it must agree,
    /// as far as the tracer kept them, or they would lie in two calls of that function.
    pub fn meeting(&self, other: &Self) -> Option<[usize; 2]> {
        let (own, theirs) = (&self.frames, &other.frames);
        let depths = (0..own.len()).flat_map(|one| (0..theirs.len()).map(move |another| [one, another]));
        let is_shared = |&[one, another]: &[usize; 2]| {
            let is_same_function = own[one].function == theirs[another].function && !own[one].function.is_empty();
            let have_same_callers = || own[one + 1..].iter().zip(&theirs[another + 1..]).all(|(a, b)| a == b);
            (is_same_function || own[one] == theirs[another]) && have_same_callers()
        };
        depths.filter(is_shared).min_by_key(|[one, another]| one + another)
    }
}

/// The frames of both ends in the innermost function that holds them.
pub(super) fn holder<'a>([from, to]: &[End<'a>; 2]) -> Option<[Frame<'a>; 2]> {
    from.meeting(to).map(|[one, another]| [from.frames[one], to.frames[another]])
}
