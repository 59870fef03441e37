//! Knows the functions of other runtimes than MPI and OpenMP on the host. A thread in one of them waits, or has the
//! runtime do something for it, and neither is useful time. Extrae does not count it as Running either.

use super::codes::{paradigm, role};
use super::raw::Region;

/// Roles that say of any region that it waits.
const WAITING_ROLES: [u8; 6] =
    [role::BARRIER, role::IMPLICIT_BARRIER, role::TASK_WAIT, role::THREAD_WAIT, role::FILE_IO, role::FILE_METADATA];
/// The roles of what a runtime has beside its own functions: the user's kernels, tasks and marked ranges.
const USER_ROLES: [u8; 8] = [
    role::UNKNOWN,
    role::FUNCTION,
    role::LOOP,
    role::CODE,
    role::PARALLEL,
    role::TASK,
    role::UNTIED_TASK,
    role::KERNEL,
];

/// How the names begin of functions in which a thread can wait, whatever paradigm the tracer gives them.
const WAITING_PREFIXES: [&str; 21] = [
    "pthread_create",
    "pthread_join",
    "pthread_once",
    "pthread_mutex_",
    "pthread_cond_",
    "pthread_barrier_",
    "pthread_spin_",
    "pthread_rwlock_",
    "sem_wait",
    "sem_timedwait",
    "acc_wait",
    "acc_async_wait",
    "shmem_barrier",
    "shmem_wait",
    "shmem_sync",
    "shmem_quiet",
    "gaspi_barrier",
    "gaspi_wait",
    "gaspi_notify_wait",
    "upc_barrier",
    "upc_wait",
];
const SLEEPS: [&str; 5] = ["sleep", "usleep", "nanosleep", "clock_nanosleep", "sched_yield"];
/// A function of an accelerator's interface waits if its name has one of these.
const WAITING_WORDS: [&str; 4] = ["Synchronize", "Wait", "Finish", "Memcpy"];
/// How the names of a runtime's functions begin, where the tracer names no paradigm.
const RUNTIME_PREFIXES: [&str; 4] = ["shmem_", "gaspi_", "!$acc", "openacc_"];
/// What follows `acc_` in the routines of OpenACC that can take time. A user's function may begin with `acc_` too.
const OPENACC_ROUTINES: &str = "init init_device shutdown shutdown_device malloc free copyin pcopyin present_or_copyin create \
    pcreate present_or_create copyout delete update_device update_self update_local map_data unmap_data attach detach \
    memcpy_to_device memcpy_from_device memcpy_device memcpy_d2d";

/// `name` is without arguments.
pub(super) fn is_of_runtime(name: &str, region: &Region) -> bool {
    let is_waiting = WAITING_ROLES.contains(&region.role) || is_waiting_name(name);
    match region.paradigm {
        // The compiler instruments only the user's own functions, whatever they are called.
        paradigm::COMPILER => false,
        paradigm::USER | paradigm::SAMPLING | paradigm::MEASUREMENT | paradigm::MPI => is_waiting,
        paradigm::UNKNOWN | paradigm::NONE => {
            is_waiting || begins_with(name, &RUNTIME_PREFIXES) || is_openacc_routine(name) || is_api_name(name)
        }
        paradigm::SHMEM | paradigm::GASPI | paradigm::UPC => true,
        paradigm::PTHREAD => is_waiting || name.starts_with("pthread_"),
        paradigm::OPENACC if name.starts_with("acc_") || begins_with(name, &RUNTIME_PREFIXES) => true,
        // Accelerators and libraries of threads, with any that a later OTF2 adds.
        _ => is_waiting || is_api_name(name) || !USER_ROLES.contains(&region.role),
    }
}

fn is_waiting_name(name: &str) -> bool {
    let waits_for_accelerator = is_api_name(name) && WAITING_WORDS.iter().any(|word| name.contains(word));
    waits_for_accelerator || begins_with(name, &WAITING_PREFIXES) || SLEEPS.contains(&name) || is_openmp_barrier(name)
}

/// Whether a name is like `OpenMP implicit barrier`, from a tracer that gives OpenMP no paradigm.
fn is_openmp_barrier(name: &str) -> bool {
    let Some(rest) = name.strip_prefix("OpenMP") else { return false };
    let rest = rest.to_lowercase();
    rest.contains("barrier") || rest.contains("taskwait")
}

fn is_openacc_routine(name: &str) -> bool {
    let Some(routine) = name.strip_prefix("acc_") else { return false };
    let routine = routine.trim_end_matches("_async").trim_end_matches("_finalize");
    OPENACC_ROUTINES.split_whitespace().any(|known| known == routine)
}

/// Whether a name is like `cudaMemcpy` or `clFinish`.
fn is_api_name(name: &str) -> bool {
    let mut rests = ["cuda", "cu", "hip", "cl"].into_iter().filter_map(|prefix| name.strip_prefix(prefix));
    rests.any(|rest| rest.starts_with(char::is_uppercase))
}

fn begins_with(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_of_the_user_may_begin_as_those_of_openacc_do() {
        let names = ["acc_copyout_finalize_async", "acc_update_self", "acc_update_forces", "acc_initial"];
        assert_eq!(names.map(is_openacc_routine), [true, true, false, false]);
    }
}
