//! What every part needs to run: errors, settings, threads, interruption, progress and temporary files.
//!
//! The crate's own code is synchronous. It calls `object_store` and DataFusion through [`run`], at the leaves.

mod error;
pub(crate) mod progress;
mod settings;
pub(crate) mod spill;
mod text;
mod threads;
pub(crate) mod vector;
mod warning;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::runtime::Runtime;
use tokio::sync::Notify;

pub(crate) use self::error::unknown_name;
pub use self::error::{Error, Result};
pub use self::settings::Settings;
pub(crate) use self::text::{counted, exact_time, printable, readable_time, shell_word, short_name};
pub(crate) use self::threads::{lock, on_own_thread, on_threads, parallel_map, side_by_side};
pub use self::warning::{Warning, WarningKind};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.enable_all().thread_stack_size(threads::STACK_BYTES).build().expect("the system can start threads")
});
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static INTERRUPTION: Notify = Notify::const_new();

/// Makes running and later operations clean up and return [`Error::Interrupted`], or with `false` allows them again.
pub fn interrupt(on: bool) {
    INTERRUPTED.store(on, Ordering::SeqCst);
    if on {
        INTERRUPTION.notify_waiters();
    }
}

pub(crate) fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}

/// Does `work` again if it is interrupted, and lets the interruption take effect afterwards.
pub(crate) fn uninterrupted<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let result = work();
    if !matches!(result, Err(Error::Interrupted)) {
        return result;
    }
    interrupt(false);
    let result = work();
    interrupt(true);
    result
}

/// Runs `work` to its end. For steps that must not stop halfway: commits and clean-ups.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

/// Runs `work` until it ends or is interrupted.
pub(crate) fn run<T, E: Into<Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T> {
    block_on(async {
        let interruption = INTERRUPTION.notified();
        check_interrupt()?;
        tokio::select! {
            biased;
            result = Box::pin(work) => result.map_err(Into::into),
            () = interruption => Err(Error::Interrupted),
        }
    })
}

pub(crate) fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> tokio::task::JoinHandle<T> {
    RUNTIME.spawn(work)
}
