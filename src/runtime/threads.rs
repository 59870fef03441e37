//! Threads with enough stack for deep SQL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::Builder;

use rayon::prelude::*;

use super::{Error, Result, check_interrupt};

/// Planning and running SQL recurse as deep as the query is nested, above all in unoptimised builds.
pub(super) const STACK_BYTES: usize = 32 << 20;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cannot_start(cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot start a thread: {cause}"))
}

/// Waits for `work` on a new thread, so that neither the caller's stack nor its async runtime matters.
pub(crate) fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    side_by_side(work, || ())?.0
}

/// Runs the first on a new thread, and the second on this one.
pub(crate) fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let thread = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, first).map_err(cannot_start)?;
        let of_second = second();
        Ok((thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), of_second))
    })
}

/// Each caller has a pool of its own, because its memory decides how many workers it may have.
fn in_pool<T: Send>(workers: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(workers.max(1)).stack_size(STACK_BYTES);
    let pool = pool.build().map_err(cannot_start)?;
    // A worker of another pool would not wait here but start on its next item, and so pass its memory.
    on_own_thread(|| pool.install(work))
}

/// Runs `work` on each of `workers` threads.
pub(crate) fn on_threads<T: Send>(workers: usize, work: impl Fn() -> T + Sync) -> Result<Vec<T>> {
    in_pool(workers, || Ok(rayon::broadcast(|_| work())))
}

/// Maps `items` on up to `workers` threads, in their order. A failure stops the rest, and the earliest item's is given.
pub(crate) fn parallel_map<I: Sync, T: Send>(
    workers: usize,
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let has_failed = AtomicBool::new(false);
    let pending = items.iter().enumerate().take_while(|_| !has_failed.load(Ordering::Relaxed));
    let numbered_result = |(place, item)| {
        let result = check_interrupt().and_then(|()| work(item));
        has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
        (place, result)
    };
    let mut results: Vec<_> =
        in_pool(workers.min(items.len()), || Ok(pending.par_bridge().map(numbered_result).collect()))?;
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_items_failure_is_given_even_if_it_comes_last() {
        let (sender, receiver) = std::sync::mpsc::channel();
        let receiver = Mutex::new(receiver);
        let failure = parallel_map(2, &[0, 1], |&item| -> Result<()> {
            if item == 0 {
                lock(&receiver).recv().unwrap()
            } else {
                sender.send(()).unwrap()
            }
            Err(Error::Refused(item.to_string()))
        });
        assert_eq!(failure.unwrap_err().to_string(), "0");
    }
}
