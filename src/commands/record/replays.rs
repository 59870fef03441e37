//! Says what is likeliest to have made a replay fail.

use crate::formats::probe::Findings;
use crate::recording::symbols::Symbols;

/// What a program calls to read a clock, in C, C++ and Fortran.
const CLOCKS: [&str; 8] = [
    "time",
    "gettimeofday",
    "clock_gettime",
    "MPI_Wtime",
    "mpi_wtime_",
    "mpi_wtime_f08_",
    "omp_get_wtime",
    "omp_get_wtime_",
];
const CLOCK_PARTS: [&str; 3] = ["clock3nowEv", "_gfortran_system_clock", "_gfortran_date_and_time"];

fn reads_clocks(findings: &Findings) -> bool {
    let is_clock = |name: &str| CLOCKS.contains(&name) || CLOCK_PARTS.iter().any(|part| name.contains(part));
    let mut own =
        findings.loaded.iter().filter(|file| file.is_programs_own()).filter_map(|file| Symbols::of(&file.path));
    own.any(|symbols| symbols.imports(is_clock))
}

/// `findings` and `changed_input` are those of the free run that took the replay's place.
pub(super) fn cause_of_failure(findings: &Findings, changed_input: Option<&str>, replays_clocks: bool) -> String {
    if let Some(input) = changed_input {
        format!("It did not find {input} as the first run did")
    } else if !replays_clocks && reads_clocks(findings) {
        let races = if findings.has_threads { ". Races between its threads can be the cause too" } else { "" };
        format!(
            "The program reads a clock. If that seeds its random numbers or ends a loop, add --replay-clocks{races}"
        )
    } else if findings.has_threads {
        "A rank has several threads. Their races are not replayed, nor is the order in which a reduction adds their values"
            .to_owned()
    } else {
        "Something that is not replayed differs between runs, such as a seed from the process id; give the program a fixed one"
            .to_owned()
    }
}
