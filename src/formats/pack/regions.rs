//! Stores `regions` so that a subtree that repeats gives the same rows each time, which the streams then store once.
//!
//! The rows are put in the order of their entries. A row's number and parent then follow from the depths, and each entry
//! and exit is stored as the time since the one before.

use rustc_hash::FxHashMap;

use super::relations::{Way, small_null};
use super::rounding::{Clock, Grid};
use super::{Kind, NULL, Role, Table, Values};
use crate::Result;

pub(super) const TABLE: &str = "regions";
pub(super) const FEATURE: &str = "region_trees";
const NEEDED: [&str; 9] =
    ["rank", "thread", "seq", "name", "depth", "parent_seq", "enter_ns", "exit_ns", "exclusive_ns"];
const NUMBERS: [(&str, &[&str]); 3] = [("seq", &["rank", "thread"]), ("rank", &[]), ("thread", &[])];
/// The stored `exclusive_ns` of a region that has all the time outside its inner regions.
const ALL_OWN: i64 = -2;

/// The table, which has every column in [`NEEDED`].
pub(super) struct Tree<'a> {
    values: &'a mut Values,
    /// Those that are integers.
    counters: Vec<String>,
}

/// An entry or an exit. There are two for each row, so it is kept small.
struct Border {
    row: u32,
    is_entry: bool,
    starts_thread: bool,
    /// The row of the region around it.
    parent: Option<u32>,
}

impl<'a> Tree<'a> {
    pub fn of(tables: &'a mut [Table]) -> Option<Self> {
        let is_tree = |table: &Table| table.name == TABLE && NEEDED.iter().all(|&name| table.values.has(name));
        let table = tables.iter_mut().find(|table| is_tree(table))?;
        let counters = table.columns.iter().filter(|column| (column.role, column.kind) == (Role::Counter, Kind::Int64));
        Some(Self { counters: counters.map(|column| column.name.clone()).collect(), values: &mut table.values })
    }

    pub fn subtract(mut self, tolerance: u32) -> Result<()> {
        let grid = Grid::new(tolerance);
        self.sort_by_entry()?;
        let borders = self.borders()?;
        self.encode_measures(&borders, &grid)?;
        self.encode_times(&borders, &grid)?;
        self.relate_parents(&borders, Way::Subtract)?;
        Way::Subtract.in_steps(self.values, &NUMBERS)
    }

    pub fn add(mut self, tolerance: u32) -> Result<()> {
        let grid = Grid::new(tolerance);
        Way::Add.in_steps(self.values, &NUMBERS)?;
        let borders = self.borders()?;
        self.relate_parents(&borders, Way::Add)?;
        self.decode_times(&borders, &grid)?;
        self.decode_measures(&borders, &grid)
    }

    fn sort_by_entry(&mut self) -> Result<()> {
        let [ranks, threads, seqs] = self.values.get_all(["rank", "thread", "seq"])?;
        let mut order: Vec<usize> = (0..seqs.len()).collect();
        order.sort_by_key(|&row| (ranks[row], threads[row], seqs[row]));
        for name in self.values.names() {
            let unsorted = self.values.get(&name)?;
            self.values.change(&name, |row, _| unsorted[order[row]])?;
        }
        Ok(())
    }

    /// Those of all threads, each thread's in the order of time.
    fn borders(&self) -> Result<Vec<Border>> {
        let [ranks, threads, depths] = self.values.get_all(["rank", "thread", "depth"])?;
        let mut borders = Vec::with_capacity(2 * depths.len());
        let mut open: Vec<u32> = Vec::new();
        let leave_to = |depth: usize, open: &mut Vec<u32>, borders: &mut Vec<Border>| {
            while open.len() > depth
                && let Some(row) = open.pop()
            {
                borders.push(Border { row, is_entry: false, starts_thread: false, parent: open.last().copied() });
            }
        };
        for row in 0..depths.len() {
            let starts_thread = row == 0 || (ranks[row], threads[row]) != (ranks[row - 1], threads[row - 1]);
            leave_to(if starts_thread { 0 } else { depths[row] as usize }, &mut open, &mut borders);
            borders.push(Border { row: row as u32, is_entry: true, starts_thread, parent: open.last().copied() });
            open.push(row as u32);
        }
        leave_to(0, &mut open, &mut borders);
        Ok(borders)
    }

    fn relate_parents(&mut self, borders: &[Border], way: Way) -> Result<()> {
        let [seqs, mut parent_seqs] = self.values.get_all(["seq", "parent_seq"])?;
        for border in borders.iter().filter(|border| border.is_entry) {
            let parent_seq = &mut parent_seqs[border.row as usize];
            *parent_seq = way.apply(*parent_seq, border.parent.map_or(0, |row| seqs[row as usize]));
        }
        self.values.set("parent_seq", &parent_seqs)
    }

    /// Calls `change` on each time that is known, in order.
    fn change_times(&mut self, borders: &[Border], mut change: impl FnMut(&Border, i64) -> i64) -> Result<()> {
        let [mut enters, mut exits] = self.values.get_all(["enter_ns", "exit_ns"])?;
        for border in borders {
            let times = if border.is_entry { &mut enters } else { &mut exits };
            let time = &mut times[border.row as usize];
            if *time != NULL {
                *time = change(border, *time);
            }
        }
        self.values.set("enter_ns", &enters)?;
        self.values.set("exit_ns", &exits)
    }

    fn encode_times(&mut self, borders: &[Border], grid: &Grid) -> Result<()> {
        let names = self.values.get("name")?;
        let mut lasts = FxHashMap::<(i64, bool), i64>::default();
        let mut clock = Clock::default();
        let mut before_ns = 0;
        self.change_times(borders, |border, time_ns| {
            let gap_ns = time_ns.wrapping_sub(std::mem::replace(&mut before_ns, time_ns));
            // A thread's first time stays exact.
            if border.starts_thread {
                clock = Clock::default();
                return time_ns;
            }
            clock.code(grid, gap_ns, lasts.entry((names[border.row as usize], border.is_entry)).or_default())
        })
    }

    fn decode_times(&mut self, borders: &[Border], grid: &Grid) -> Result<()> {
        let mut time_ns = 0i64;
        self.change_times(borders, |border, code| {
            time_ns = if border.starts_thread { code } else { time_ns.wrapping_add(grid.value(code)) };
            time_ns
        })
    }

    /// For each region, its time outside those inside it.
    fn own_times(&self, borders: &[Border]) -> Result<Vec<i64>> {
        let [enters, exits] = self.values.get_all(["enter_ns", "exit_ns"])?;
        let mut own = vec![0i64; enters.len()];
        for border in borders.iter().filter(|border| border.is_entry && exits[border.row as usize] != NULL) {
            let row = border.row as usize;
            own[row] = exits[row].wrapping_sub(enters[row]);
            if let Some(parent) = border.parent.map(|parent| parent as usize) {
                // A region may outlast the one around it.
                let inside_ns = exits[row].min(exits[parent]).wrapping_sub(enters[row]);
                own[parent] = own[parent].wrapping_sub(inside_ns);
            }
        }
        Ok(own)
    }

    fn encode_measures(&mut self, borders: &[Border], grid: &Grid) -> Result<()> {
        let own_times = self.own_times(borders)?;
        self.values.change("exclusive_ns", |row, time_ns| if time_ns == own_times[row] { ALL_OWN } else { time_ns })?;
        let names = self.values.get("name")?;
        for column in self.counters.iter().map(String::as_str).chain(["exclusive_ns"]) {
            let mut lasts = FxHashMap::<i64, i64>::default();
            let code = |row: usize, value| small_null(grid.code(value, lasts.entry(names[row]).or_default()));
            self.values.change(column, code)?;
        }
        Ok(())
    }

    fn decode_measures(&mut self, borders: &[Border], grid: &Grid) -> Result<()> {
        for column in self.counters.iter().map(String::as_str).chain(["exclusive_ns"]) {
            self.values.change(column, |_, code| grid.value(small_null(code)))?;
        }
        let own_times = self.own_times(borders)?;
        let exclusive =
            |row: usize, time_ns: i64| if time_ns == ALL_OWN { own_times[row] } else { time_ns.min(own_times[row]) };
        self.values.change("exclusive_ns", exclusive)
    }
}
