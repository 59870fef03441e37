//! Runs whose truth is known: the base records TRUE_B, and the others record the same quantity as B.

use crate::prv::*;
use crate::sandbox::Sandbox;

pub const SITES: usize = 3;
pub const CYCLES: &str = "PAPI_TOT_CYC";

#[derive(Clone, Copy)]
pub struct Work {
    pub site: u64,
    /// What the counter INS shows, which need not be the work.
    pub ins: u64,
    pub b: u64,
    pub ns: u64,
}

/// For each rank, its bursts.
pub type Ranks = Vec<Vec<Work>>;

/// Seeded, and evenly spread from 0 to 1.
pub struct Dice(pub u64);

impl Dice {
    pub fn throw(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// Work that varies from step to step. B is no function of the instructions.
pub fn varying(seed: u64, ranks: usize, steps: usize) -> Ranks {
    let mut dice = Dice(seed);
    let mut burst = |place: usize| {
        let site = 1 + (place % SITES) as u64;
        let ins = 20_000.0 * 8f64.powi(site as i32) * (0.5 + dice.throw());
        Work { site, ins: ins as u64, b: (ins * (0.05 + dice.throw() / 10.0)) as u64, ns: ins as u64 / 2 }
    };
    (0..ranks).map(|_| (0..steps * SITES).map(&mut burst).collect()).collect()
}

pub fn changed(run: &Ranks, mut change: impl FnMut(Work) -> Work) -> Ranks {
    run.iter().map(|rank| rank.iter().copied().map(&mut change).collect()).collect()
}

/// Each step's work lands one rank further than the last step's.
pub fn dealt_anew(run: &Ranks) -> Ranks {
    let bursts = |rank: usize| (0..run[0].len()).map(|place| run[(rank + place / SITES) % run.len()][place]).collect();
    (0..run.len()).map(bursts).collect()
}

/// INS reads `ins`, the cycles follow the time, and any other counter reads `b`. A step ends in a collective.
pub fn save(sandbox: &Sandbox, name: &str, counters: &[&str], run: &Ranks) {
    let mut prv = Prv::new(run.len(), counters);
    for (rank, bursts) in run.iter().enumerate() {
        for work in bursts {
            let value = |&name: &&str| match name {
                "INS" => work.ins,
                CYCLES => 2 * work.ns,
                _ => work.b,
            };
            let values: Vec<u64> = counters.iter().map(value).collect();
            let call = if work.site == SITES as u64 { ALLREDUCE } else { SEND };
            prv.timed(rank, (work.ns, 10), &values, call, work.site);
        }
    }
    prv.save(sandbox, name);
}

/// Merges `x`, the base, with `y`, and gives the warnings.
pub fn merge(sandbox: &Sandbox, shared: &[&str], base: &Ranks, other: &Ranks) -> String {
    save(sandbox, "x", &[shared, &["TRUE_B"]].concat(), base);
    save(sandbox, "y", &[shared, &["B"]].concat(), other);
    sandbox.ok(&["merge", "x.prv", "y.prv", "--replace"]).err
}

/// Of the bursts between calls that meet `condition`: the mean confidence, and the share that is right.
pub fn stated_and_right(sandbox: &Sandbox, condition: &str) -> (f64, f64) {
    let query = format!(
        "SELECT avg(confidence), avg(coalesce(abs(b - true_b) <= 0.02 * true_b, FALSE)::INT) FROM merged
         WHERE prev_call IS NOT NULL AND {condition}"
    );
    let row = sandbox.rows(&query);
    let (stated, right) = row.split_once(',').unwrap();
    (stated.parse().unwrap(), right.parse().unwrap())
}

pub fn verdict(sandbox: &Sandbox) -> String {
    sandbox.rows("SELECT verdict FROM verdict")
}
