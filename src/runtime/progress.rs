//! Progress bars, drawn on standard error when it is a terminal.

use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::runtime::printable;

/// A step can have steps of its own, and each gets a line.
static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar over `total` steps, or a spinner where the total is unknown. It disappears when dropped.
pub(crate) fn bar(task: &str, total: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden()).with_message(printable(task));
    let template = if total.is_some() { "{msg} {bar:30} {percent}% {elapsed}" } else { "{msg} {spinner} {elapsed}" };
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    let bar = LINES.add(bar);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// Tells the user what a long operation is about to do, on standard error whether that is a terminal or not.
pub(crate) fn say(text: &str) {
    // With standard error closed, there is nobody left to tell.
    let _ = LINES.suspend(|| writeln!(std::io::stderr(), "{}", printable(text)));
}
