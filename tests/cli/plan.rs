//! `plan`.

use serde_json::{Value, json};

use crate::outputs::one_run;
use crate::sandbox::Sandbox;

fn plan(sandbox: &Sandbox, args: &str) -> Value {
    let args: Vec<&str> = ["plan", "--format", "json"].into_iter().chain(args.split(' ')).collect();
    serde_json::from_str::<Value>(&sandbox.ok(&args).out).unwrap()["runs"].take()
}

#[test]
fn plan_finds_the_fewest_runs_under_constraints() {
    let sandbox = Sandbox::new();
    let (ins, cyc) = ("PAPI_TOT_INS", "PAPI_TOT_CYC");
    assert_eq!(plan(&sandbox, "A B a C PAPI_TOT_INS --slots 4"), json!([[ins, cyc, "A", "B"], [ins, cyc, "C"]]));
    assert_eq!(
        plan(&sandbox, "A,B,C,D --slots 3 --anchor X --apart A,B --together B,C"),
        json!([["X", "A", "D"], ["X", "B", "C"]])
    );
    // Placing the largest first, each where it fits, would take three runs.
    let groups = "a,b,c d,e,f g,h i,j k,l m,n".replace(' ', " --together ");
    let runs = plan(&sandbox, &format!("a,b,c,d,e,f,g,h,i,j,k,l,m,n --slots 7 --anchor none --together {groups}"));
    assert_eq!(runs.as_array().unwrap().len(), 2);
    sandbox.refuses(&["plan", "A,B,C", "--slots", "4", "--together", "A,B,C"], "do not fit");
    sandbox.refuses(&["plan", "L2_DCM", "--slots", "4", "--apart", "L2_DMC,X"], "the nearest: L2_DCM");
    assert_eq!(sandbox.run(&["plan", "A", "--slots", "2"]).status, Some(2));
}

#[test]
fn plan_leaves_out_what_the_lake_has_and_quotes_names() {
    let sandbox = one_run("MPI_Send");
    assert_eq!(plan(&sandbox, "A B --slots 2 --anchor X"), json!([["X", "B"]]));
    let printed = |format| sandbox.ok(&["plan", "<$(b)'>", "--slots", "1", "--anchor", "none", "--format", format]).out;
    assert!(printed("extrae").contains(">&lt;$(b)'&gt;</set>"));
    assert!(printed("scorep").contains(r"SCOREP_METRIC_PAPI='<$(b)'\''>'"));
}

#[test]
fn a_counter_can_take_several_slots() {
    let sandbox = Sandbox::new();
    assert_eq!(
        plan(&sandbox, "A,B,C:k=1 --slots 4 --anchor X --takes C:k=1=3"),
        json!([["X", "A", "B"], ["X", "C:k=1"]])
    );
    assert_eq!(plan(&sandbox, "A,B --slots 3 --anchor X --takes x=2"), json!([["X", "A"], ["X", "B"]]));
    sandbox.refuses(&["plan", "A", "--slots", "4", "--takes", "A=3"], "do not fit the slots");
    sandbox.run(&["plan", "A", "--slots", "4", "--takes", "A=0"]).says(2, &["COUNTER=N"]);
}

#[test]
fn extrae_gets_no_more_than_eight_counters_in_a_run() {
    let sandbox = Sandbox::new();
    let runs = |format| sandbox.ok(&["plan", "a,b,c,d,e,f,g", "--slots", "12", "--format", format]);
    assert_eq!(runs("extrae").says(0, &["at most 8"]).out.matches("<set").count(), 2);
    assert_eq!(runs("scorep").out.matches("export").count(), 1);
}

#[test]
fn presets_are_written_in_upper_case_and_a_false_one_gets_a_warning() {
    let outcome = Sandbox::new().ok(&["plan", "papi_l1_dcm,PAPI_L1_DMC,rapl:::x", "--slots", "8"]);
    assert!(outcome.out.contains("PAPI_TOT_CYC,PAPI_L1_DCM,PAPI_L1_DMC,rapl:::x<"), "{}", outcome.out);
    assert!(outcome.err.lines().count() == 1 && outcome.err.contains("'PAPI_L1_DMC'; the nearest: PAPI_L1_DCM"));
}

#[test]
fn each_run_gets_a_whole_file() {
    let sandbox = Sandbox::new();
    let args = ["plan", "A&B,C", "--slots", "3", "-o", "runs"];
    sandbox.ok(&args);
    let second = sandbox.read("runs/run2.xml");
    assert!(second.starts_with("<?xml") && second.ends_with("</trace>\n") && second.contains("PAPI_TOT_CYC,C</set>"));
    assert!(sandbox.read("runs/run1.xml").contains(",A&amp;B<"));
    sandbox.refuses(&args, "--force");
    sandbox.run(&["plan", "C", "--slots", "3", "-o", "runs", "--force"]).says(0, &["run2.xml is from an earlier plan"]);
    sandbox.ok(&[&args[..], &["--format", "scorep"]].concat());
    let sourced = sandbox.program("sh").args(["-c", ". runs/run1.sh; printenv SCOREP_METRIC_PAPI"]).output().unwrap();
    assert_eq!(sourced.stdout, b"PAPI_TOT_INS,PAPI_TOT_CYC,A&B\n");
}
