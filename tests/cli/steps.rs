//! Which loop is the main loop, and `--step`.

use crate::prv::*;
use crate::sandbox::Sandbox;

const BARRIER: u64 = 8;
const GATHER: u64 = 13;
const WORK_NS: u64 = 10_000;
const STEPS: &str = "SELECT DISTINCT iterations FROM patterns WHERE is_main";

/// The work before a call, the call, and its site.
type Call = (u64, u64, u64);

/// Each line of `app.c` is called from the site that `callers` gives, if it gives one.
fn saved(ranks: &[Vec<Call>], callers: &[(u64, &str)]) -> Sandbox {
    let mut prv = Prv::new(ranks.len(), &[]);
    for (rank, calls) in ranks.iter().enumerate() {
        prv.timed(rank, (10, 10), &[], INIT, 98);
        calls.iter().for_each(|&(work_ns, call, site)| _ = prv.timed(rank, (work_ns, 10), &[], call, site));
        prv.timed(rank, (10, 10), &[], FINALIZE, 99);
    }
    prv.ingested_with_sites(callers)
}

fn steps_of(calls: Vec<Call>) -> String {
    saved(&[calls], &[]).rows(STEPS)
}

/// `steps` steps, of which every `interval`th ends with `extra`.
fn with_extra(steps: u64, step: &[Call], interval: u64, extra: &[Call]) -> Vec<Call> {
    (1..=steps)
        .flat_map(|number: u64| [step, if number.is_multiple_of(interval) { extra } else { &[] }].concat())
        .collect()
}

#[test]
fn output_a_checkpoint_or_a_neighbour_list_every_few_steps_is_not_the_main_loop() {
    let step = [(WORK_NS, SEND, 1), (10, RECV, 2)];
    let report = [(10, ALLREDUCE, 3), (10, ALLREDUCE, 4)];
    let checkpoint = [(10, BARRIER, 3), (20 * WORK_NS, GATHER, 4)];
    let neighbours = [(10, SEND, 3), (10, RECV, 4), (3 * WORK_NS, SEND, 5), (10, RECV, 6)];
    for (interval, extra) in [(50, &report[..]), (7, &report), (4, &checkpoint), (25, &checkpoint), (5, &neighbours)] {
        assert_eq!(steps_of(with_extra(100, &step, interval, extra)), "100", "{extra:?} every {interval}");
    }
}

#[test]
fn a_run_whose_calls_fill_several_batches_has_its_steps() {
    let halo = [(WORK_NS, SEND, 1), (10, RECV, 2)].repeat(6);
    let step = [&halo[..], &[(WORK_NS, ALLREDUCE, 3)]].concat();
    let sandbox = saved(&[step.repeat(700)], &[]);
    // Batches that are read side by side change places only now and then.
    for _ in 0..20 {
        let loops = sandbox.ok(&["--threads", "2", "patterns"]).out;
        assert!(
            loops.contains("main loop of 700 iterations") && loops.contains("marked by MPI_Allreduce in"),
            "{loops}"
        );
    }
}

#[test]
fn a_neighbour_list_that_is_built_when_needed_is_not_the_main_loop() {
    let step = |number: u64| {
        let rebuild = [7, 16, 22, 33, 41].contains(&number).then_some((WORK_NS, SEND, 2));
        [(10, ALLREDUCE, 1)].into_iter().chain(rebuild).chain([(WORK_NS, RECV, 3)])
    };
    assert_eq!(steps_of((0..45).flat_map(step).collect()), "45");
}

#[test]
fn calls_that_a_step_makes_for_each_neighbour_count_once() {
    let one_exchange = [(WORK_NS, SEND, 1), (10, SEND, 1), (10, SEND, 1)];
    let exchanges_in_turn = [(WORK_NS, SEND, 1), (WORK_NS, SEND, 1), (WORK_NS, RECV, 2), (WORK_NS, RECV, 2)];
    for step in [&one_exchange[..], &exchanges_in_turn] {
        assert_eq!(steps_of(with_extra(40, step, 20, &[(10, ALLREDUCE, 3)])), "40", "{step:?}");
    }
}

#[test]
fn ranks_that_send_and_ranks_that_receive_have_the_same_steps() {
    let rank = |call, site| with_extra(40, &[(WORK_NS, call, site)], 10, &[(10, ALLREDUCE, 3)]);
    let sandbox = saved(&[rank(SEND, 1), rank(RECV, 2)], &[]);
    assert_eq!(sandbox.rows("SELECT rank, iterations FROM patterns WHERE is_main ORDER BY 1"), "0,40 1,40");
}

#[test]
fn ranks_with_more_and_fewer_neighbours_have_the_same_steps() {
    let rank = |neighbours: usize| {
        let exchanges = [vec![(WORK_NS, SEND, 1)], vec![(10, SEND, 1); neighbours - 1]].concat();
        with_extra(40, &exchanges, 10, &[(10, ALLREDUCE, 2)])
    };
    for neighbours in [[1, 2, 1], [3, 4, 6]] {
        let sandbox = saved(&neighbours.map(rank), &[]);
        assert_eq!(sandbox.rows("SELECT iterations FROM patterns WHERE is_main"), "40 40 40", "{neighbours:?}");
    }
}

#[test]
fn a_solver_whose_length_varies_is_not_the_main_loop() {
    let iteration = [(WORK_NS, SEND, 2), (10, RECV, 3), (10, ALLREDUCE, 4)];
    let step = |number: usize| [vec![(3 * WORK_NS, SEND, 1)], iteration.repeat(5 + number * 3 % 5)].concat();
    let callers = [(1, "main:10"), (2, "cg:2 main:11"), (3, "cg:3 main:11"), (4, "cg:4 main:11")];
    assert_eq!(saved(&[(0..12).flat_map(step).collect()], &callers).rows(STEPS), "12");
}

#[test]
fn the_stages_the_blocks_and_the_solver_of_a_step_are_not_the_main_loop() {
    let repeated = |times: usize, inner: &[Call], after: &[Call]| [&inner.repeat(times), after].concat().repeat(12);
    assert_eq!(steps_of(repeated(3, &[(WORK_NS, SEND, 1)], &[(10, ALLREDUCE, 2)])), "12");
    let mut without_last_reduction = repeated(3, &[(WORK_NS, SEND, 1)], &[(10, ALLREDUCE, 2)]);
    without_last_reduction.truncate(12 * 4 - 1);
    assert_eq!(steps_of(without_last_reduction), "11");
    assert_eq!(steps_of(repeated(10, &[(WORK_NS, ISEND, 1)], &[(10, WAIT, 2), (10, ALLREDUCE, 3)])), "12");
    let solver = [(WORK_NS, SEND, 2), (10, ALLREDUCE, 3)].repeat(25);
    assert_eq!(steps_of([&[(10, BCAST, 1)], &solver[..], &[(10, ALLREDUCE, 4)]].concat().repeat(12)), "12");

    let in_a_function = [(2, "solve:2 main:10"), (3, "solve:3 main:10"), (4, "main:11")];
    let with_own_work = [&solver[..], &[(WORK_NS, ALLREDUCE, 4)]].concat().repeat(12);
    assert_eq!(saved(&[with_own_work], &in_a_function).rows(STEPS), "12");
}

#[test]
fn a_long_loop_of_set_up_is_not_the_main_loop() {
    let set_up = [(WORK_NS / 20, BCAST, 1)].repeat(600);
    assert_eq!(steps_of([set_up, [(WORK_NS, ALLREDUCE, 2)].repeat(20)].concat()), "20");
}

#[test]
fn the_same_step_is_one_loop_over_all_phases_but_a_warm_up() {
    let phase = |steps: usize, site: u64| [[(WORK_NS, ALLREDUCE, site)].repeat(steps), vec![(10, BARRIER, 10 + site)]];
    let callers = [(1, "step:5 main:20"), (2, "step:5 main:30"), (3, "step:5 main:40")];
    let sandbox = saved(&[[phase(3, 1), phase(30, 2), phase(20, 3)].concat().concat()], &callers);
    assert_eq!(sandbox.rows(STEPS), "50");
}

#[test]
fn step_names_the_marker_by_its_function_its_place_or_its_call() {
    let callers = [(1, "exchange:1 main:10"), (2, "ns::report:2 main:11")];
    let sandbox = saved(&[with_extra(40, &[(WORK_NS, SEND, 1)], 10, &[(10, ALLREDUCE, 2)])], &callers);
    for (text, iterations) in [("report", 4), ("app.c:2", 4), ("mpi_allreduce", 4), ("exch", 40), ("app.c:1", 40)] {
        let summary = sandbox.ok(&["patterns", "--step", text]).out;
        assert!(summary.contains(&format!("a main loop of {iterations} iterations")), "{text}: {summary}");
    }
    assert!(sandbox.ok(&["hotspots", "--steady", "--step", "report"]).out.contains("iterations 1..2 of 0..3"));
    sandbox.refuses(&["waits", "--steady", "--step", "' OR TRUE --"], "names no function, call or site of t");
    sandbox.run(&["patterns", "--step", ""]).says(2, &["--step needs"]);
}

#[test]
fn a_training_set_keeps_its_step_in_the_card() {
    let sandbox = Sandbox::new();
    let mut prv = Prv::new(1, &["A", "B"]);
    for (number, (work_ns, call, site)) in (0..).zip(with_extra(40, &[(WORK_NS, SEND, 1)], 10, &[(10, ALLREDUCE, 2)])) {
        prv.timed(0, (work_ns, 10), &[100 + number, 7 + number % 3], call, site);
    }
    prv.save(&sandbox, "t");
    sandbox.ok(&["merge", "t.prv"]);
    let kept = |flags: &[&str]| {
        let filters = sandbox.columns(&[&["dataset", "--min-duration", "0"], flags].concat(), "filter rows");
        filters.rsplit(',').next().unwrap().to_owned()
    };
    assert_eq!(kept(&["-o", "set", "--target", "a", "--iterations", "1..2", "--step", "app.c:2"]), "22");
    assert!(sandbox.read("set/card.json").contains(r#""step": "app.c:2""#));
    assert_eq!(kept(&["-o", "again", "--like", "set"]), "22");
}
