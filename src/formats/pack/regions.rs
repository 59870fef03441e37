//! Stores `regions` so that a subtree that repeats gives the same rows each time, which the streams then store once.
//!
//! The rows are put in the order of their entries. A row's number and parent then follow from the depths, and each entry
//! and exit is stored as the time since the one before.

use rustc_hash::FxHashMap;

use super::relations::{Way, column_mut, small_null};
use super::rounding::{Clock, Grid};
use super::{Kind, NULL, Role, Table, Values};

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

/// An entry or an exit.
struct Border {
    row: usize,
    is_entry: bool,
    starts_thread: bool,
    /// The row of the region around it.
    parent: Option<usize>,
}

impl<'a> Tree<'a> {
    pub fn of(tables: &'a mut [Table]) -> Option<Self> {
        let is_tree = |table: &Table| table.name == TABLE && NEEDED.iter().all(|&name| table.values.contains_key(name));
        let table = tables.iter_mut().find(|table| is_tree(table))?;
        let counters = table.columns.iter().filter(|column| (column.role, column.kind) == (Role::Counter, Kind::Int64));
        Some(Self { counters: counters.map(|column| column.name.clone()).collect(), values: &mut table.values })
    }

    pub fn subtract(mut self, tolerance: u32) {
        let grid = Grid::new(tolerance);
        self.sort_by_entry();
        let borders = self.borders();
        self.encode_measures(&borders, &grid);
        self.encode_times(&borders, &grid);
        self.relate_parents(&borders, Way::Subtract);
        Way::Subtract.in_steps(self.values, &NUMBERS);
    }

    pub fn add(mut self, tolerance: u32) {
        let grid = Grid::new(tolerance);
        Way::Add.in_steps(self.values, &NUMBERS);
        let borders = self.borders();
        self.relate_parents(&borders, Way::Add);
        self.decode_times(&borders, &grid);
        self.decode_measures(&borders, &grid);
    }

    fn sort_by_entry(&mut self) {
        let [ranks, threads, seqs] = ["rank", "thread", "seq"].map(|name| &self.values[name]);
        let mut order: Vec<usize> = (0..seqs.len()).collect();
        order.sort_by_key(|&row| (ranks[row], threads[row], seqs[row]));
        for column in self.values.values_mut() {
            *column = order.iter().map(|&row| column[row]).collect();
        }
    }

    /// Those of all threads, each thread's in the order of time.
    fn borders(&self) -> Vec<Border> {
        let [ranks, threads, depths] = ["rank", "thread", "depth"].map(|name| &self.values[name]);
        let mut borders = Vec::with_capacity(2 * depths.len());
        let mut open: Vec<usize> = Vec::new();
        let leave_to = |depth: usize, open: &mut Vec<usize>, borders: &mut Vec<Border>| {
            while open.len() > depth
                && let Some(row) = open.pop()
            {
                borders.push(Border { row, is_entry: false, starts_thread: false, parent: open.last().copied() });
            }
        };
        for row in 0..depths.len() {
            let starts_thread = row == 0 || (ranks[row], threads[row]) != (ranks[row - 1], threads[row - 1]);
            leave_to(if starts_thread { 0 } else { depths[row] as usize }, &mut open, &mut borders);
            borders.push(Border { row, is_entry: true, starts_thread, parent: open.last().copied() });
            open.push(row);
        }
        leave_to(0, &mut open, &mut borders);
        borders
    }

    fn relate_parents(&mut self, borders: &[Border], way: Way) {
        let seqs = self.values["seq"].clone();
        let parent_seqs = column_mut(self.values, "parent_seq");
        for border in borders.iter().filter(|border| border.is_entry) {
            parent_seqs[border.row] = way.apply(parent_seqs[border.row], border.parent.map_or(0, |row| seqs[row]));
        }
    }

    /// Calls `change` on each time that is known, in order.
    fn change_times(&mut self, borders: &[Border], mut change: impl FnMut(&Border, i64) -> i64) {
        const COLUMNS: [&str; 2] = ["exit_ns", "enter_ns"];
        let mut columns = COLUMNS.map(|name| self.values.remove(name).unwrap_or_default());
        for border in borders {
            let time = &mut columns[usize::from(border.is_entry)][border.row];
            if *time != NULL {
                *time = change(border, *time);
            }
        }
        self.values.extend(COLUMNS.map(str::to_owned).into_iter().zip(columns));
    }

    fn encode_times(&mut self, borders: &[Border], grid: &Grid) {
        let names = self.values["name"].clone();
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
            clock.code(grid, gap_ns, lasts.entry((names[border.row], border.is_entry)).or_default())
        });
    }

    fn decode_times(&mut self, borders: &[Border], grid: &Grid) {
        let mut time_ns = 0i64;
        self.change_times(borders, |border, code| {
            time_ns = if border.starts_thread { code } else { time_ns.wrapping_add(grid.value(code)) };
            time_ns
        });
    }

    /// For each region, its time outside those inside it.
    fn own_times(&self, borders: &[Border]) -> Vec<i64> {
        let [enters, exits] = ["enter_ns", "exit_ns"].map(|name| &self.values[name]);
        let mut own = vec![0i64; enters.len()];
        for border in borders.iter().filter(|border| border.is_entry && exits[border.row] != NULL) {
            own[border.row] = exits[border.row].wrapping_sub(enters[border.row]);
            if let Some(parent) = border.parent {
                // A region may outlast the one around it.
                let inside_ns = exits[border.row].min(exits[parent]).wrapping_sub(enters[border.row]);
                own[parent] = own[parent].wrapping_sub(inside_ns);
            }
        }
        own
    }

    fn encode_measures(&mut self, borders: &[Border], grid: &Grid) {
        let own_times = self.own_times(borders);
        for (exclusive_ns, own_ns) in column_mut(self.values, "exclusive_ns").iter_mut().zip(own_times) {
            if *exclusive_ns == own_ns {
                *exclusive_ns = ALL_OWN;
            }
        }
        let names = self.values["name"].clone();
        for column in self.counters.iter().map(String::as_str).chain(["exclusive_ns"]) {
            let mut lasts = FxHashMap::<i64, i64>::default();
            for (value, &name) in column_mut(self.values, column).iter_mut().zip(&names) {
                *value = small_null(grid.code(*value, lasts.entry(name).or_default()));
            }
        }
    }

    fn decode_measures(&mut self, borders: &[Border], grid: &Grid) {
        for column in self.counters.iter().map(String::as_str).chain(["exclusive_ns"]) {
            for value in column_mut(self.values, column) {
                *value = grid.value(small_null(*value));
            }
        }
        let own_times = self.own_times(borders);
        for (exclusive_ns, own_ns) in column_mut(self.values, "exclusive_ns").iter_mut().zip(own_times) {
            *exclusive_ns = if *exclusive_ns == ALL_OWN { own_ns } else { (*exclusive_ns).min(own_ns) };
        }
    }
}
