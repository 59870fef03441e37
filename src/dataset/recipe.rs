//! Settles the options of a training set, which under `--like` come from a card.

use super::like::Like;
use super::{DatasetOptions, Row, Split};
use crate::runtime::Settings;
use crate::{Error, Result, Warning, WarningKind};

const DEFAULT_MIN_DURATION_NS: u64 = 10_000;

pub(crate) struct Recipe {
    /// The user's, and where the user gave none the card's.
    pub options: DatasetOptions,
    pub(super) like: Option<Like>,
    pub warnings: Vec<Warning>,
}

impl Recipe {
    pub fn new(given: &DatasetOptions, settings: &Settings) -> Result<Self> {
        let like = given.like.as_deref().map(|card| Like::read(card, settings)).transpose()?;
        let options = match &like {
            Some(like) => like.complete(given)?,
            None => given.clone(),
        };
        if options.target.trim().is_empty() {
            return Err(Error::Usage("say what to predict with --target, or name a card with --like".to_owned()));
        }
        if !(0.0..=1.0).contains(&options.min_confidence) {
            return Err(Error::Usage("--min-confidence must be from 0 to 1".to_owned()));
        }
        if options.split == Some(Split::None) && !options.test_lakes.is_empty() {
            return Err(Error::Usage("--split none writes no test set, so it takes no --test-lake".to_owned()));
        }
        let mut warnings = Vec::new();
        if options.window.is_given() && !given.window.is_given() {
            warnings.push(WarningKind::TrainingSet.says(
                "the card's window applies, so the rows cover only a part of the run; --from 0 takes the whole run",
            ));
        }
        Ok(Self { options, like, warnings })
    }

    pub fn row(&self) -> Row {
        self.options.rows.unwrap_or_default()
    }

    pub fn min_duration_ns(&self) -> u64 {
        self.options.min_duration_ns.unwrap_or(DEFAULT_MIN_DURATION_NS)
    }
}
