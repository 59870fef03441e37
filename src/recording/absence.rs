//! Says why a command has left no record.

use std::path::Path;

use super::symbols::Symbols;
use crate::formats::probe::settings::Subject;

/// `has_mark` says whether the probe has left a file of this name. `program` is what the command is taken to start.
pub(super) fn explain(program: &Path, subject: &Subject, status: u8, has_mark: impl Fn(&str) -> bool) -> String {
    let name = program.display();
    let symbols = Symbols::of(program);
    let is = |holds: fn(&Symbols) -> bool| symbols.as_ref().is_some_and(holds);
    if has_mark("no-room") {
        "the ranks could not write in the working directory; record in one that has room".to_owned()
    } else if has_mark("starting") {
        "MPI_Init failed, or never returned".to_owned()
    } else if *subject != Subject::Ranks && is(|own| own.is_static) {
        format!("{name} is linked statically, so the probe cannot be loaded into it; link it with the shared C library")
    } else if let Subject::Program(_) = subject {
        format!("{name} did not run with the probe, or ran as several processes that never called MPI_Init")
    } else if is(|own| own.is_static || own.defines("PMPI_Comm_rank")) {
        format!("{name} is linked statically, so the probe cannot see its calls; link it with a shared MPI library")
    } else if *subject == Subject::FirstProgram && status == 0 {
        "the command never called MPI_Init, and ran only the system's own programs; to record one of those, name it as the command"
            .to_owned()
    } else if status != 0 {
        format!("the command ended with status {status}, and never called MPI_Init")
    } else if has_mark("loaded") && is(|own| own.imports(|symbol| symbol.to_lowercase().starts_with("mpi_init"))) {
        format!("{name} ran with the probe, and never called MPI_Init")
    } else if is(|own| own.imports(|symbol| symbol.to_lowercase().starts_with("mpi_"))) && !has_mark("loaded") {
        format!(
            "{name} ran without the probe; its launcher must pass on LD_PRELOAD and BURSTLAKE_PROBE, and its hosts must see \
             the working directory and the cache"
        )
    } else {
        "the command never called MPI_Init, or only in processes that did not get LD_PRELOAD and BURSTLAKE_PROBE. A program \
         without MPI needs --trace or --counters, and no launcher of MPI in the command or its script"
            .to_owned()
    }
}
