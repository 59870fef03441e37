//! The part of a run that an analysis looks at.

use std::ops::{Range, RangeInclusive};

use datafusion::arrow::array::RecordBatch;
use fundu::{CustomDurationParser, CustomTimeUnit, TimeUnit};

use super::main_loop::{MainLoop, Phases};
use crate::columnar::{longs, percent, texts};
use crate::engine::{Engine, if_it_fits, module};
use crate::lake::{Lake, Run};
use crate::runtime::readable_time;
use crate::{Error, Result, Warning, WarningKind};

/// A note names `--steady` if start-up and shut-down take more of a run than this.
const MUCH_START_UP: f64 = 0.1;
/// A smaller number with a decimal point needs a unit, even if it is whole.
const MIN_DECIMAL_NS: f64 = 1000.0;
const BACKWARD: &str = "the window ends before it begins";

/// Which part of each run to look at. The default is all of it.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Window")]
#[non_exhaustive]
pub struct WindowOptions {
    /// Start at this time, such as 1.5s. The units are ns, us, ms, s, min and h; a bare integer is ns
    #[arg(long = "from", value_name = "TIME", value_parser = parse_duration)]
    pub from_ns: Option<u64>,
    /// End at this time
    #[arg(long = "to", value_name = "TIME", value_parser = parse_duration)]
    pub to_ns: Option<u64>,
    /// Only these iterations of the main loop, such as 5..20, 5.. or ..20. They count from 0, and both ends are included
    #[arg(long, value_name = "A..B", value_parser = parse_iterations)]
    pub iterations: Option<RangeInclusive<u64>>,
    /// Only the main loop, without its first and last iteration. If there is no main loop, from MPI_Init to MPI_Finalize
    #[arg(long)]
    pub steady: bool,
    /// The function, call or place, such as app.c:12, that marks one iteration of the main loop [default: detected from the trace]
    #[arg(long, value_name = "TEXT")]
    pub step: Option<String>,
}

/// One span of time for all ranks of a run.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub from_ns: i64,
    pub to_ns: i64,
    /// How many iterations it holds, if it was chosen by them.
    pub iterations: Option<usize>,
    /// When each rank is in those iterations itself. Where ranks lag, the window holds parts of other iterations too.
    pub own_spans_ns: Vec<(i32, Range<i64>)>,
    /// It in words. `None` for the whole run.
    pub description: Option<String>,
}

pub(crate) fn parse_duration(text: &str) -> Result<u64, &'static str> {
    let text = text.trim();
    if text.parse().is_ok_and(|number| lacks_unit(text, number)) {
        return Err(
            "give it a unit, such as 0.5s or 20ms; only a whole number may go without, and is then nanoseconds",
        );
    }
    let units = [
        CustomTimeUnit::with_default(TimeUnit::NanoSecond, &["ns", "nsec"]),
        // The micro sign, and the Greek letter.
        CustomTimeUnit::with_default(TimeUnit::MicroSecond, &["us", "usec", "\u{b5}s", "\u{3bc}s"]),
        CustomTimeUnit::with_default(TimeUnit::MilliSecond, &["ms", "msec"]),
        CustomTimeUnit::with_default(TimeUnit::Second, &["s", "sec", "secs", "second", "seconds"]),
        CustomTimeUnit::with_default(TimeUnit::Minute, &["m", "min", "mins", "minute", "minutes"]),
        CustomTimeUnit::with_default(TimeUnit::Hour, &["h", "hr", "hour", "hours"]),
    ];
    let parser = CustomDurationParser::builder().time_units(&units).default_unit(TimeUnit::NanoSecond);
    let time = parser.allow_time_unit_delimiter().disable_infinity().build().parse(text).ok();
    let time_ns = time.and_then(|time| u64::try_from(time.as_nanos()).ok());
    time_ns.ok_or("expected a time with one of the units ns, us, ms, s, min and h, such as 10us or 1.5s")
}

/// Whether a bare number cannot be meant as nanoseconds. `2.0` is seconds, and `2000000.0` is how Python writes 2e6.
fn lacks_unit(text: &str, number: f64) -> bool {
    let is_small_decimal = text.contains('.') && number < MIN_DECIMAL_NS;
    number > 0.0 && (number.fract() > 0.0 || is_small_decimal)
}

fn parse_iterations(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let number = |text: &str, or_else: u64| if text.is_empty() { Some(or_else) } else { text.parse().ok() };
    let ends = number(first.trim(), 0).zip(number(last.trim(), u64::MAX)).filter(|_| !text.trim().is_empty());
    ends.map(|(first, last)| first..=last).ok_or("expected iterations such as 5..20, 5.. or 5")
}

impl WindowOptions {
    pub(crate) fn is_by_time(&self) -> bool {
        self.from_ns.is_some() || self.to_ns.is_some()
    }

    pub(crate) fn is_given(&self) -> bool {
        self.is_by_time() || self.iterations.is_some() || self.steady
    }
}

impl Window {
    pub fn whole(run: &Run) -> Self {
        Self { from_ns: 0, to_ns: run.duration_ns, iterations: None, own_spans_ns: Vec::new(), description: None }
    }

    pub fn choose(lake: &Lake, run: &Run, options: &WindowOptions, warnings: &mut Vec<Warning>) -> Result<Self> {
        let find_phases = || Phases::of(lake, run, options.step.as_deref());
        let phases = if options.steady || options.iterations.is_some() || options.step.is_some() {
            find_phases()?
        } else if options.is_by_time() {
            Phases::default()
        } else {
            // They are only needed for a note.
            if_it_fits(find_phases())?.unwrap_or_default()
        };
        Self::among(&phases, run, options, warnings)
    }

    /// The same, for a caller that has the phases.
    pub fn among(phases: &Phases, run: &Run, options: &WindowOptions, warnings: &mut Vec<Warning>) -> Result<Self> {
        let ways = [options.is_by_time(), options.iterations.is_some(), options.steady];
        if ways.into_iter().filter(|&is_given| is_given).count() > 1 {
            return Err(Error::Usage("give only one of --steady, --iterations, and --from with --to".to_owned()));
        }
        if !options.is_given() {
            warnings.extend(WarningKind::Window.each(start_up_note(phases, run)));
            return Ok(Self::whole(run));
        }
        run.require_events()?;
        if options.steady {
            return Self::steady(phases, run, warnings);
        }
        match (&options.iterations, &phases.main_loop) {
            (Some(iterations), Some(main_loop)) => Self::of_iterations(run, main_loop, iterations),
            (Some(_), None) => Err(refusal(run, "it has no main loop, so choose a window with --from and --to")),
            (None, _) => {
                let time = |time_ns: u64| i64::try_from(time_ns).unwrap_or(i64::MAX);
                Self::between(run, options.from_ns.map_or(0, time), options.to_ns.map_or(i64::MAX, time), "")
            }
        }
    }

    fn steady(phases: &Phases, run: &Run, warnings: &mut Vec<Warning>) -> Result<Self> {
        if let Some(main_loop) = &phases.main_loop {
            let last = main_loop.iterations as u64 - 1;
            if last >= 2 {
                let window = Self::of_iterations(run, main_loop, &(1..=last - 1))?;
                warnings.extend(WarningKind::Window.each(unsteady_note(main_loop, run, &window)));
                return Ok(window);
            }
            warnings.push(
                WarningKind::Window
                    .says(format!("the main loop of {} has only two iterations, so --steady keeps both", run.name)),
            );
            return Self::of_iterations(run, main_loop, &(0..=last));
        }
        let what = match (phases.init_ns, phases.finalize_ns) {
            (Some(_), Some(_)) => "from MPI_Init to MPI_Finalize, ",
            (Some(_), None) => "after MPI_Init, ",
            (None, Some(_)) => "before MPI_Finalize, ",
            (None, None) => {
                warnings.push(
                    WarningKind::Window
                        .says(format!("{} has no main loop and no MPI_Init, so --steady keeps all of it", run.name)),
                );
                ""
            }
        };
        Self::between(run, phases.init_ns.unwrap_or(0), phases.finalize_ns.unwrap_or(i64::MAX), what)
    }

    fn of_iterations(run: &Run, main_loop: &MainLoop, iterations: &RangeInclusive<u64>) -> Result<Self> {
        let highest = main_loop.iterations - 1;
        let first = *iterations.start() as usize;
        let last = highest.min(*iterations.end() as usize);
        if iterations.is_empty() {
            return Err(refusal(run, BACKWARD));
        }
        if first > last {
            return Err(refusal(run, &format!("the window holds none of its iterations, which are 0..{highest}")));
        }
        let what = format!("iterations {first}..{last} of 0..{highest}, ");
        let window = Self::between(run, main_loop.begin_ns(first), main_loop.end_ns(last), &what)?;
        let own =
            main_loop.starts.iter().map(|(&rank, starts)| (rank, starts[first].time_ns..starts[last + 1].time_ns));
        Ok(Self { iterations: Some(last - first + 1), own_spans_ns: own.collect(), ..window })
    }

    fn between(run: &Run, from_ns: i64, to_ns: i64, what: &str) -> Result<Self> {
        if from_ns > to_ns {
            return Err(refusal(run, BACKWARD));
        }
        let to_ns = to_ns.min(run.duration_ns);
        if from_ns >= to_ns {
            return Err(refusal(run, "the window holds none of that"));
        }
        let [from, to, length] = [from_ns, to_ns, to_ns - from_ns].map(|ns| readable_time(ns as f64));
        let description = format!("The window of {}: {what}{length} from {from} to {to}.", run.name);
        Ok(Self { from_ns, to_ns, iterations: None, own_spans_ns: Vec::new(), description: Some(description) })
    }

    pub fn length_ns(&self) -> i64 {
        self.to_ns - self.from_ns
    }

    /// How much of a span of time lies inside.
    pub fn overlap_ns(&self, begin_ns: i64, end_ns: i64) -> i64 {
        (end_ns.min(self.to_ns) - begin_ns.max(self.from_ns)).max(0)
    }
}

fn refusal(run: &Run, cause: &str) -> Error {
    let readable = readable_time(run.duration_ns as f64);
    Error::NoWindow(format!("{} runs from 0 to {} ns ({readable}), and {cause}", run.name, run.duration_ns))
}

fn start_up_note(phases: &Phases, run: &Run) -> Option<String> {
    let (from_ns, to_ns) = match &phases.main_loop {
        Some(main_loop) => (main_loop.begin_ns(0), main_loop.end_ns(main_loop.iterations - 1)),
        None => (phases.init_ns.unwrap_or(0), phases.finalize_ns.unwrap_or(run.duration_ns)),
    };
    let share = 1.0 - (to_ns - from_ns) as f64 / run.duration_ns as f64;
    let (outside, name) = (percent(share), &run.name);
    let note = match phases.main_loop {
        Some(_) => format!("{outside:.0}% of {name} lies before or after its main loop; --steady leaves that out"),
        None => format!("start-up and shut-down take {outside:.0}% of {name}; --steady leaves them out"),
    };
    (share > MUCH_START_UP && from_ns < to_ns).then_some(note)
}

/// Warns if the steady iterations are on average under half as long as all.
fn unsteady_note(main_loop: &MainLoop, run: &Run, steady: &Window) -> Option<String> {
    let loop_ns = main_loop.end_ns(main_loop.iterations - 1) - main_loop.begin_ns(0);
    let kept = steady.length_ns() as f64 / loop_ns as f64;
    let expected = steady.iterations? as f64 / main_loop.iterations as f64;
    let dropped = percent(1.0 - kept);
    let note =
        format!("--steady leaves out {dropped:.0}% of the main loop of {}, in its first and last iteration", run.name);
    (2.0 * kept < expected).then_some(note)
}

/// Adds the table `windows`, with `run`, `from_ns` and `to_ns`.
pub(super) fn register(engine: &Engine, windows: &[(&Run, &Window)]) -> Result<()> {
    let columns = [
        ("run", texts(windows, |(run, _)| Some(&run.name))),
        ("from_ns", longs(windows, |(_, window)| Some(window.from_ns))),
        ("to_ns", longs(windows, |(_, window)| Some(window.to_ns))),
    ];
    engine.register_batch("windows", &RecordBatch::try_from_iter(columns)?)
}

/// Adds that, and the view `windowed`: the rows of a table of bursts that have a part inside.
pub(crate) fn apply(engine: &Engine, table: &'static str, windows: &[(&Run, &Window)]) -> Result<()> {
    register(engine, windows)?;
    engine.define("windowed", engine.plan(&module!("analysis/windowed").fill("bursts", table))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_takes_fractions_and_units() {
        let times = ["500", "10us", "1.5 µs", ".5ms", "2s", "7ns"].map(parse_duration);
        assert_eq!(times, [500, 10_000, 1500, 500_000, 2_000_000_000, 7].map(Ok));
        assert!(["", "-1us", "5 parsecs", "inf", "us"].iter().all(|text| parse_duration(text).is_err()));
        assert_eq!(["1min", "0.5 min", "2h"].map(parse_duration), [60, 30, 7200].map(|s| Ok(s * 1_000_000_000)));
    }

    #[test]
    fn only_a_whole_number_goes_without_a_unit() {
        for text in ["0.02", ".5", "2.0", "1e-3", "1500.5"] {
            assert!(parse_duration(text).is_err_and(|message| message.contains("give it a unit")), "{text}");
        }
        assert_eq!(["0", "0.0", "2", "1.5e3", "2000000.0"].map(parse_duration), [0, 0, 2, 1500, 2_000_000].map(Ok));
    }

    #[test]
    fn either_end_of_the_iterations_may_be_left_out() {
        assert_eq!(["2..5", "2..", "..5", "3"].map(parse_iterations), [2..=5, 2..=u64::MAX, 0..=5, 3..=3].map(Ok));
        assert!(["", "a..b", "-1..2", "1...3"].iter().all(|text| parse_iterations(text).is_err()));
    }
}
