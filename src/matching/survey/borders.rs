//! Finds where a long epoch can be cut in two runs whose calls differ, so that twins end up in the same piece.
//!
//! Up to the first difference, that is anywhere. After it, the calls that both runs make equally often serve as marks: the
//! k-th mark of one run is the k-th of the other. A cut there is good if both have had each call and each signature equally
//! often, since the stages pair by occurrence.

use rustc_hash::FxHashMap;

/// The doubt of a border that no mark holds in place.
const UNMARKED: f32 = 1.0;

/// Hashes for each burst of an epoch.
#[derive(Default)]
pub(crate) struct Keys {
    /// Of the call that ends it. The order of the calls does not change how often one is made.
    pub calls: Vec<u32>,
    pub signatures: Vec<u32>,
}

/// What it means to cut before one of the base's bursts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Border {
    /// The other run's bursts before it.
    pub place: u32,
    /// The shares of the bursts whose call, and whose signature, it would put out of step, as a sum.
    pub doubt: f32,
}

pub(crate) struct Borders {
    /// How many bursts are the same from the start.
    same: usize,
    /// After each of the base's other bursts.
    rest: Vec<Border>,
}

impl Borders {
    /// Of two epochs with the same calls.
    pub fn identical(bursts: usize) -> Self {
        Self { same: bursts, rest: Vec::new() }
    }

    pub fn find(own: &Keys, theirs: &Keys) -> Self {
        let same = own.signatures.iter().zip(&theirs.signatures).take_while(|(one, other)| one == other).count();
        let mut rest = by_marks(&own.calls[same..], &theirs.calls[same..]);
        add_doubts(&mut rest, &own.calls[same..], &theirs.calls[same..]);
        add_doubts(&mut rest, &own.signatures[same..], &theirs.signatures[same..]);
        for border in &mut rest {
            border.place += same as u32;
        }
        Self { same, rest }
    }

    /// The border after so many of the base's bursts.
    pub fn after(&self, bursts: usize) -> Border {
        match bursts.checked_sub(self.same + 1) {
            Some(index) => self.rest[index],
            None => Border { place: bursts as u32, doubt: 0.0 },
        }
    }
}

/// The keys that both runs have equally often, with that number.
fn even_keys(own: &[u32], theirs: &[u32]) -> FxHashMap<u32, u32> {
    let mut counts = FxHashMap::<u32, [u32; 2]>::default();
    for (side, keys) in [own, theirs].into_iter().enumerate() {
        for &key in keys {
            counts.entry(key).or_default()[side] += 1;
        }
    }
    counts.into_iter().filter(|(_, [own, theirs])| own == theirs).map(|(key, [count, _])| (key, count)).collect()
}

/// A border after each of the base's bursts. Between two marks they are evenly spread.
fn by_marks(own: &[u32], theirs: &[u32]) -> Vec<Border> {
    let marks = even_keys(own, theirs);
    let own_ends = (1..=own.len()).filter(|&end| marks.contains_key(&own[end - 1]));
    let their_ends = (1..=theirs.len()).filter(|&end| marks.contains_key(&theirs[end - 1]));
    let mut borders = Vec::with_capacity(own.len());
    let mut their_start = 0;
    for (own_end, their_end) in own_ends.zip(their_ends).chain([(own.len(), theirs.len())]) {
        let steps = own_end - borders.len();
        for step in 1..=steps {
            let place = their_start + (their_end - their_start) * step / steps;
            borders.push(Border { place: place as u32, doubt: if step == steps { 0.0 } else { UNMARKED } });
        }
        their_start = their_end;
    }
    if let Some(last) = borders.last_mut() {
        last.place = theirs.len() as u32;
    }
    borders
}

fn add_doubts(borders: &mut [Border], own: &[u32], theirs: &[u32]) {
    let mut leads = Leads { totals: even_keys(own, theirs), leads: FxHashMap::default(), out_of_step: 0 };
    let mut place = 0;
    for (border, &key) in borders.iter_mut().zip(own) {
        leads.count(key, 1);
        for &key in &theirs[place..border.place as usize] {
            leads.count(key, -1);
        }
        place = border.place as usize;
        border.doubt += leads.out_of_step as f32 / own.len() as f32;
    }
}

/// How much more often the base has had each key so far, of those that come out even in the end.
struct Leads {
    totals: FxHashMap<u32, u32>,
    leads: FxHashMap<u32, i32>,
    /// The bursts, in the whole epoch, of the keys that have a lead.
    out_of_step: u32,
}

impl Leads {
    fn count(&mut self, key: u32, step: i32) {
        let Some(&total) = self.totals.get(&key) else { return };
        let lead = self.leads.entry(key).or_default();
        if *lead == 0 {
            self.out_of_step += total;
        }
        *lead += step;
        if *lead == 0 {
            self.out_of_step -= total;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sure borders, each as the number of bursts before it in both runs. A letter is a call.
    fn sure_borders(own: &str, theirs: &str) -> Vec<(usize, u32)> {
        let keys = |text: &str| {
            let letters: Vec<u32> = text.bytes().map(u32::from).collect();
            Keys { calls: letters.clone(), signatures: letters }
        };
        let borders = Borders::find(&keys(own), &keys(theirs));
        let all = (1..=own.len()).map(|bursts| (bursts, borders.after(bursts)));
        all.filter(|(_, border)| border.doubt == 0.0).map(|(bursts, border)| (bursts, border.place)).collect()
    }

    #[test]
    fn a_cut_is_sure_only_where_both_runs_have_made_the_same_calls() {
        assert_eq!(sure_borders("abcabc", "bacacb"), [(2, 2), (3, 3), (4, 4), (6, 6)]);
        assert_eq!(sure_borders("appbpa", "abppppa"), [(1, 1), (4, 2), (6, 7)]);
        assert_eq!(sure_borders("ababab", "aba"), [(1, 1), (2, 2), (3, 3), (6, 3)]);
    }
}
