//! The regions that a thread is in, and the site that they spell.

use rustc_hash::FxHashMap;

use crate::model::{Label, hash};

/// Deeper frames are left out of a site, so that recursion does not make every call a new one.
const SITE_FRAMES: usize = 16;

struct Entered<'a> {
    region: u64,
    /// Its frame of a site, if it has one.
    frame: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Stack<'a> {
    entered: Vec<Entered<'a>>,
    /// By the hash of their regions.
    sites: FxHashMap<u64, Option<Label>>,
}

impl<'a> Stack<'a> {
    #[inline]
    pub fn push(&mut self, region: u64, frame: Option<&'a str>) {
        self.entered.push(Entered { region, frame });
    }

    #[inline]
    pub fn pop(&mut self) {
        self.entered.pop();
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.entered.len()
    }

    #[inline]
    pub fn innermost(&self) -> Option<u64> {
        self.entered.last().map(|entered| entered.region)
    }

    #[inline]
    pub fn site(&mut self) -> Option<&Label> {
        let inner = &self.entered[self.entered.len().saturating_sub(SITE_FRAMES + 1)..];
        let with_frames = inner.iter().filter(|entered| entered.frame.is_some());
        let key = with_frames.fold(0, |key, entered| hash::add(key, entered.region));
        self.sites.entry(key).or_insert_with(|| spell(inner)).as_ref()
    }

    /// The site of only those regions that were entered after the first `depth`.
    pub fn site_inside(&self, depth: usize) -> Option<Label> {
        spell(self.entered.get(depth..).unwrap_or_default())
    }
}

#[cold]
fn spell(regions: &[Entered]) -> Option<Label> {
    let frames = regions.iter().rev().filter_map(|entered| entered.frame);
    let frames: Vec<&str> = frames.filter(|frame| !frame.is_empty()).collect();
    (!frames.is_empty()).then(|| Label::new(frames.join(" < ")))
}
