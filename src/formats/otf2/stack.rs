//! The regions that a thread is in, and the site that they spell.

use rustc_hash::FxHashMap;

use super::regions::Region;
use crate::model::{CallKind, Label, RegionKind, hash};

/// Deeper frames are left out of a site, so that recursion does not make every call a new one.
pub(super) const SITE_FRAMES: usize = 16;
/// The cache of sites starts afresh at this size.
const MAX_CACHED_SITES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub id: u64,
    pub region: &'a Region,
    /// The call that the thread is in while this is the innermost frame.
    pub within: Option<CallKind>,
    /// It began that call.
    pub is_call: bool,
    /// No event entered it: it was found on a call path.
    pub is_sampled: bool,
}

impl Frame<'_> {
    /// Whether it is a function outside any call, whose exit changes nothing but its own row.
    pub fn is_plain_function(&self) -> bool {
        let is_function = matches!(self.region, Region::Code(code) if code.kind == RegionKind::Function);
        is_function && !self.is_sampled && self.within.is_none()
    }

    /// Its part of a site, if it has one.
    #[inline]
    fn text(&self) -> Option<&str> {
        match self.region {
            Region::Code(code) => Some(&code.frame),
            Region::SiteFrame(text) => Some(text),
            Region::Call(_) | Region::Burst => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Stack<'a> {
    /// The outermost first.
    pub frames: Vec<Frame<'a>>,
    /// By the hash of their regions.
    sites: FxHashMap<u64, Option<Label>>,
}

impl Stack<'_> {
    #[inline]
    pub fn within(&self) -> Option<CallKind> {
        self.frames.last().and_then(|frame| frame.within)
    }

    /// Where the innermost frames are there to give a site, they alone give it.
    #[inline]
    pub fn site(&mut self) -> Option<&Label> {
        let inner = &self.frames[self.frames.len().saturating_sub(SITE_FRAMES)..];
        let inner = Some(site_frames(inner)).filter(|given| !given.is_empty()).unwrap_or(inner);
        let key = inner.iter().filter(|frame| frame.text().is_some()).fold(0, |key, frame| hash::add(key, frame.id));
        if self.sites.len() > MAX_CACHED_SITES {
            self.sites.clear();
        }
        self.sites.entry(key).or_insert_with(|| spell(inner)).as_ref()
    }

    /// The site of only those frames that are there to give one.
    pub fn given_site(&self) -> Option<Label> {
        spell(site_frames(&self.frames[self.frames.len().saturating_sub(SITE_FRAMES)..]))
    }
}

#[inline]
fn site_frames<'a, 'b>(frames: &'b [Frame<'a>]) -> &'b [Frame<'a>] {
    let count = frames.iter().rev().take_while(|frame| matches!(frame.region, Region::SiteFrame(_))).count();
    &frames[frames.len() - count..]
}

#[cold]
fn spell(frames: &[Frame]) -> Option<Label> {
    joined(frames.iter().filter_map(Frame::text)).map(Label::new)
}

/// The site of these frames, which are given from the outermost.
pub(super) fn joined<'a>(frames: impl DoubleEndedIterator<Item = &'a str>) -> Option<String> {
    let frames: Vec<&str> = frames.rev().filter(|frame| !frame.is_empty()).collect();
    (!frames.is_empty()).then(|| frames.join(" < "))
}
