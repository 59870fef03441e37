//! Cuts epochs that are too long for a unit into pieces, which are then matched as epochs of their own.

use super::borders::{Borders, Keys};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::hash_rows;
use crate::lake::{Lake, ROW_GROUP_ROWS, Run, Table};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::{Epoch, Link, Side, compared_columns};
use crate::matching::bursts::sizes::{Scale, UNIT_BURSTS, WHOLE_EPOCH_BURSTS};

/// A piece that begins at a border with more doubt may be shifted against the other run's.
const MAX_DOUBT: f32 = 0.02;

/// A run that is matched to the base.
pub(crate) struct Linked<'a> {
    pub run: &'a Run,
    pub detail: Detail,
    /// For each of the base's epochs, and afterwards for each piece.
    pub links: &'a mut Vec<Option<Link>>,
}

/// Gives the base's epochs and pieces, and cuts the links likewise.
pub(crate) fn cut(lake: &Lake, base: Side, others: &mut [Linked], scale: Scale) -> Result<Vec<Epoch>> {
    let uncut: Vec<Vec<Option<Link>>> = others.iter_mut().map(|other| std::mem::take(other.links)).collect();
    let most = scale.bursts(UNIT_BURSTS);
    let mut pieces = Vec::with_capacity(base.epochs.len());
    for (index, &epoch) in base.epochs.iter().enumerate() {
        let links = || uncut.iter().map(|links| links[index]);
        let are_identical = links().flatten().all(|link| link.is_identical);
        let most_whole = if are_identical { most } else { scale.bursts(WHOLE_EPOCH_BURSTS) };
        if epoch.length_with(links()) <= most_whole {
            pieces.push(epoch);
            others.iter_mut().zip(links()).for_each(|(other, link)| other.links.push(link));
            continue;
        }
        let mut borders = Vec::new();
        for (other, link) in others.iter().zip(links()) {
            borders.push(match link.filter(|link| !link.is_identical) {
                Some(link) => {
                    let own = keys(lake, base.run, epoch, other.detail)?;
                    Borders::find(&own, &keys(lake, other.run, link.other, other.detail)?)
                }
                None => Borders::identical(epoch.bursts as usize),
            });
        }
        let mut start = 0;
        while start < epoch.bursts as usize {
            let end = best_end(&borders, start, epoch.bursts as usize, most as usize);
            pieces.push(epoch.part(start as u64, (end - start) as u64));
            for ((other, link), borders) in others.iter_mut().zip(links()).zip(&borders) {
                other.links.push(link.map(|link| linked_piece(link, borders, [start, end], most)));
            }
            start = end;
        }
    }
    Ok(pieces)
}

/// The end with the least doubt, of those that make a piece at least half as long as it may be.
fn best_end(borders: &[Borders], start: usize, bursts: usize, most: usize) -> usize {
    let fits =
        |&end: &usize| borders.iter().all(|run| (run.after(end).place - run.after(start).place) as usize <= most);
    let last = (start + 1..=bursts.min(start + most)).take_while(fits).last().unwrap_or(start + 1);
    if last == bursts {
        return last;
    }
    let doubt = |end: usize| borders.iter().map(|run| run.after(end).doubt).sum::<f32>();
    let first = start + (last - start).div_ceil(2);
    (first..=last).rev().min_by(|&one, &other| doubt(one).total_cmp(&doubt(other))).unwrap_or(last)
}

/// The other run may have no bursts there. Should it have too many for one of the base's, only its last are taken, since
/// a piece ends at a call that both runs make.
fn linked_piece(link: Link, borders: &Borders, [start, end]: [usize; 2], most: u64) -> Link {
    let first = borders.after(start);
    let their_end = u64::from(borders.after(end).place);
    let their_start = their_end.saturating_sub(most).max(first.place.into());
    let is_ambiguous = link.is_ambiguous || first.doubt > MAX_DOUBT;
    Link { other: link.other.part(their_start, their_end - their_start), is_ambiguous, ..link }
}

fn keys(lake: &Lake, run: &Run, epoch: Epoch, detail: Detail) -> Result<Keys> {
    let of_signature = compared_columns(detail);
    let of_signature: Vec<&str> = of_signature.iter().map(String::as_str).collect();
    let of_call: &[&str] = if detail.sites { &["next_call", "next_site"] } else { &["next_call"] };
    let table = run.table(Table::Bursts);
    let mut keys = Keys::default();
    for start in (0..epoch.bursts).step_by(ROW_GROUP_ROWS) {
        let rows = epoch.part(start, ROW_GROUP_ROWS as u64).rows();
        let rows = lake.read_rows(&table, &[rows], &[&of_signature, of_call].concat())?;
        for (hashes, columns) in [(&mut keys.calls, of_call), (&mut keys.signatures, &of_signature)] {
            hashes.extend(hash_rows(rows.select(columns)?.columns())?.into_iter().map(|hash| hash as u32));
        }
    }
    Ok(keys)
}
