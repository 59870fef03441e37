//! Threads, the async runtime under them, and interruption.
//!
//! The crate's own code is synchronous. It calls `object_store` and DataFusion through [`block_on`], at the leaves.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use tokio::runtime::Runtime;
use tokio::sync::Notify;

use crate::{Error, Result};

/// Planning SQL recurses deeply, above all in unoptimised builds.
const STACK_BYTES: usize = 16 << 20;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.enable_all().thread_stack_size(STACK_BYTES).build().expect("the system can start threads")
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

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on each of `workers` threads.
pub(crate) fn on_threads<T: Send>(workers: usize, work: impl Fn() -> T + Sync) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let start = || std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &work);
        let first = start().map_err(|cause| Error::Refused(format!("cannot start a thread: {cause}")))?;
        // The work is shared out dynamically, so fewer threads than asked for still finish it.
        let threads: Vec<_> = std::iter::once(first).chain((1..workers).map_while(|_| start().ok())).collect();
        Ok(threads.into_iter().map(|thread| thread.join().unwrap_or_else(|p| std::panic::resume_unwind(p))).collect())
    })
}

/// Maps `items` on up to `workers` threads. Results keep the items' order, and the first failure stops the rest.
pub(crate) fn parallel_map<I: Sync, T: Send>(
    workers: usize,
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let done = on_threads(workers.min(items.len()), || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = check_interrupt().and_then(|()| work(item));
            if result.is_err() {
                next.fetch_max(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    })?;
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
