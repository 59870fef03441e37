//! The command's allocator. The library leaves that choice to its caller.

use std::ffi::{c_int, c_long};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Under a higher limit, what the allocator keeps for itself does not matter.
const TIGHT_BYTES: u64 = 4 << 30;
/// The number of `mi_option_purge_delay` in `mimalloc.h`, which the crate does not export.
const PURGE_DELAY: c_int = 15;
const TIGHT_PURGE_DELAY_MS: c_long = 20;
/// A merge frees and needs the same memory in turns of seconds, and the kernel must clear each page that it gives again.
const PURGE_DELAY_MS: c_long = 10_000;

unsafe extern "C" {
    fn mi_option_set(option: c_int, value: c_long);
    fn mi_collect(force: bool);
}

/// Under a tight limit, gives freed memory back soon and takes no huge pages. Otherwise the process holds up to three
/// times what it uses. Child processes inherit the ban on huge pages.
pub fn fit(memory_limit: Option<u64>) {
    let is_tight = memory_limit.is_some_and(|bytes| bytes <= TIGHT_BYTES);
    let delay_ms = if is_tight { TIGHT_PURGE_DELAY_MS } else { PURGE_DELAY_MS };
    // SAFETY: it only stores a number, and no other thread runs yet.
    unsafe { mi_option_set(PURGE_DELAY, delay_ms) };
    if !is_tight {
        return;
    }
    // SAFETY: it touches only free memory. Without it, the wait that has begun would still be the long one.
    unsafe { mi_collect(true) };
    // SAFETY: it only sets a flag of this process. A kernel that refuses leaves things as they are.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0)
    };
}

/// For a command that runs a program. Most of its own work is brief, and clearing huge pages would be much of that.
/// The program is forked, and gets them back.
#[cfg(target_os = "linux")]
pub fn spare_huge_pages() {
    extern "C" fn allow_them() {
        // SAFETY: it only sets a flag of this process, and so may be called after a fork.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 0, 0, 0, 0) };
    }
    // SAFETY: these only read and set that flag, and note the function above.
    unsafe {
        let are_allowed = libc::prctl(libc::PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0;
        if are_allowed && libc::pthread_atfork(None, None, Some(allow_them)) == 0 {
            libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0);
        }
    }
}
