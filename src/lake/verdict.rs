//! A merge's verdict as the manifest stores it, and the one wording in which everything states it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use serde::{Deserialize, Serialize};

use super::Merge;
use crate::{Result, Warning, WarningKind, columnar};

/// How far a merge can be trusted. The view `verdict` also says which counters repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// What is known of the pairing.
    pub judgement: Judgement,
    /// Why, as the end of a sentence.
    pub reason: String,
    /// `None` where no time lies between two calls.
    pub(crate) shares: Option<Shares>,
    pub(crate) counters: Vec<CounterVerdict>,
}

/// What is known of a merge's pairing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Judgement {
    /// A shared counter confirms the pairs that hold nearly all the time.
    Trusted,
    /// The totals agree, and single bursts only where their confidence is high.
    SumsOnly,
    /// Nothing speaks against the pairs, and too little for them.
    Unchecked,
    /// Something speaks against them.
    Unreliable,
    /// No value is from another run or estimated.
    Measured,
}

/// Of the base's useful time between calls.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shares {
    /// Weighted by `confidence`.
    pub right: f64,
    pub estimated: f64,
    pub missing: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CounterVerdict {
    pub column: String,
    pub repeats: Repeats,
}

/// How a counter's readings of one burst compare between runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Repeats {
    ByBurst,
    /// With how far single bursts, and how far their sums, lie apart.
    InSums {
        noise: f64,
        sums: f64,
    },
    /// The runs differ even in its sums, by this share.
    Disputed {
        sums: f64,
    },
    Unchecked,
}

impl Merge {
    /// The warning that goes with all that is made from an unreliable merge.
    pub fn unreliability(&self) -> Option<Warning> {
        let Verdict { judgement, reason, .. } = self.verdict();
        (judgement == Judgement::Unreliable)
            .then(|| WarningKind::Unreliable.says(format!("the merge is unreliable: {reason}")))
    }

    pub fn verdict(&self) -> Verdict {
        if let Ok(verdict) = Verdict::deserialize(&self.verdict) {
            return verdict;
        }
        let reason = if self.verdict.is_null() {
            "an older burstlake made this merge, and its confidence rests on no evidence; merge again"
        } else {
            "a newer burstlake made this merge, and this one cannot read its verdict; upgrade burstlake"
        };
        let unchecked = |column: &String| CounterVerdict { column: column.clone(), repeats: Repeats::Unchecked };
        let counters = self.counters().map(|counter| unchecked(&counter.column)).collect();
        Verdict { judgement: Judgement::Unchecked, reason: reason.to_owned(), shares: None, counters }
    }
}

/// A share as text, such as `97.5%`.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", columnar::percent(share))
}

impl Judgement {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Trusted => "trusted",
            Self::SumsOnly => "sums_only",
            Self::Unchecked => "unchecked",
            Self::Unreliable => "unreliable",
            Self::Measured => "measured",
        }
    }
}

type IsOfKind = fn(&Repeats) -> bool;

impl Verdict {
    /// The share of the compute time that is expected to be paired or estimated correctly, if it is known.
    pub fn right_share(&self) -> Option<f64> {
        self.shares.map(|shares| shares.right)
    }

    /// The counters that `is_wanted` accepts, or `None` if there are none.
    fn listed(&self, is_wanted: IsOfKind, text: fn(&CounterVerdict) -> String) -> Option<String> {
        let names: Vec<String> = self.counters.iter().filter(|c| is_wanted(&c.repeats)).map(text).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    /// For each kind of counter: its column in the view, its heading, and which counters are of it.
    const KINDS: [(&str, &str, IsOfKind); 4] = [
        ("repeating_counters", "Reproducible per burst", |repeats| *repeats == Repeats::ByBurst),
        ("noisy_counters", "Noisy, so reproducible only in sums", |repeats| matches!(repeats, Repeats::InSums { .. })),
        ("disputed_counters", "Disputed, as the runs disagree even in sums", |repeats| {
            matches!(repeats, Repeats::Disputed { .. })
        }),
        ("unchecked_counters", "Unchecked, with no reliable second reading", |repeats| *repeats == Repeats::Unchecked),
    ];

    pub(crate) fn lines(&self) -> Vec<String> {
        // The other judgements are plain words.
        let gloss = if self.judgement == Judgement::SumsOnly { " (rely on totals, not on every burst)" } else { "" };
        let mut lines = vec![format!("Verdict: {}{gloss}, because {}.", self.judgement.name(), self.reason)];
        match self.shares {
            Some(Shares { missing: 0.0, .. }) if self.judgement == Judgement::Measured => {}
            Some(Shares { missing, .. }) if self.judgement == Judgement::Measured => {
                lines.push(format!("{} of the compute time lacks a value.", percent(missing)));
            }
            Some(Shares { right, estimated, missing }) => lines.push(format!(
                "About {} of the compute time is matched or estimated correctly. {} has estimates, and {} lacks a value.",
                percent(right),
                percent(estimated),
                percent(missing)
            )),
            None => {}
        }
        let with_figures = |counter: &CounterVerdict| match counter.repeats {
            Repeats::InSums { noise, sums } => {
                format!("{} (bursts differ by {}, sums by {})", counter.column, percent(noise), percent(sums))
            }
            Repeats::Disputed { sums } => format!("{} (by {})", counter.column, percent(sums)),
            _ => counter.column.clone(),
        };
        for (_, heading, is_wanted) in Self::KINDS {
            lines.extend(self.listed(is_wanted, with_figures).map(|counters| format!("{heading}: {counters}.")));
        }
        lines
    }

    /// The text columns of the view `verdict`.
    pub(crate) fn texts(&self) -> Vec<(&'static str, Option<String>)> {
        let mut texts =
            vec![("verdict", Some(self.judgement.name().to_owned())), ("reason", Some(self.reason.clone()))];
        for (column, _, is_wanted) in Self::KINDS {
            texts.push((column, self.listed(is_wanted, |counter| counter.column.clone())));
        }
        texts
    }

    /// Its other columns.
    pub(crate) fn figures(&self) -> [(&'static str, Option<f64>); 3] {
        [
            ("right_share", self.right_share()),
            ("estimated_share", self.shares.map(|shares| shares.estimated)),
            ("missing_share", self.shares.map(|shares| shares.missing)),
        ]
    }

    pub(crate) fn row(&self) -> Result<RecordBatch> {
        let mut columns: Vec<(&str, ArrayRef, bool)> = Vec::new();
        for (name, text) in self.texts() {
            columns.push((name, Arc::new(StringArray::from(vec![text])), true));
        }
        for (name, share) in self.figures() {
            columns.push((name, Arc::new(Float64Array::from(vec![share])), true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}
