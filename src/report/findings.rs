//! The sentences with which the page opens: what limits the run, where, on what evidence, and what mending it could gain.

use serde_json::Value;

use super::{Page, objects};
use crate::Result;
use crate::analysis::efficiency::{self, Measured, Scaling};
use crate::analysis::hotspots::MIN_SAMPLES;
use crate::analysis::window::{Window, WindowOptions};
use crate::runtime::readable_time;

/// The POP centre takes an efficiency or a balance below this for a problem.
const ACCEPTABLE: f64 = 0.8;

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// `behaviour` is the data of that section.
pub(super) fn sentences(page: &Page, behaviour: &Value) -> Result<Vec<String>> {
    let mut sentences = Vec::from_iter(limit(page)?);
    let sampled = &behaviour["functions"];
    let traced = behaviour["hotspots"]["functions"].get(0).filter(|_| sampled["is_the_only_source"] != true);
    if let Some(function) = traced {
        sentences.extend(of_traced(function, "The function", "function"));
        sentences.extend(evidence(page, function, &behaviour["hotspots"]));
        sentences.extend(gain(page, function, None));
    } else if let Some(function) = sampled["rows"].get(0).filter(|row| row["samples"].as_u64() >= Some(MIN_SAMPLES)) {
        sentences.extend(of_sampled(function, sampled));
        sentences.extend(evidence(page, function, sampled));
        sentences.extend(hottest_loop(function, &sampled["loops"]));
        sentences.extend(gain(page, function, sampled["gap"].as_str()));
    } else if let Some(site) = behaviour["hotspots"]["sites"].get(0) {
        sentences.extend(of_traced(site, "The code at", "site"));
        sentences.extend(evidence(page, site, &behaviour["hotspots"]));
        sentences.extend(gain(page, site, None));
    }
    Ok(sentences)
}

/// Starting MPI would pass for communication, so without a window this is of the steady state.
fn limit(page: &Page) -> Result<Option<String>> {
    let run = page.subject.run;
    let steady = WindowOptions { steady: true, ..WindowOptions::default() };
    let steady = Window::among(&page.phases, run, &steady, &mut Vec::new()).ok().filter(|_| !page.options.is_given());
    let steady = steady.filter(|steady| steady.length_ns() < page.window.length_ns());
    let when = if steady.is_some() { "Without start-up and shut-down," } else { "Here" };
    let measured = Measured { run, window: steady.unwrap_or(page.window.clone()), ideal_ns: None };
    let factors = objects(&efficiency::factors(page.snapshot, &[measured], Scaling::Unknown, &mut Vec::new())?)?;
    let factor = |name: &str| factors.first()?[name].as_f64();
    let (Some(balance), Some(communication)) = (factor("load_balance"), factor("communication_efficiency")) else {
        return Ok(None);
    };
    Ok(Some(if balance * communication >= ACCEPTABLE {
        format!(
            "{when} computation limits the run: {} of all threads' time is useful.",
            percent(balance * communication)
        )
    } else if balance < communication {
        let (mean, saved) = (percent(balance), percent(communication * (1.0 - balance)));
        format!(
            "{when} imbalance limits the run: the mean thread has {mean} of the busiest one's work. Even shares would save {saved} of the time."
        )
    } else {
        let lost = percent(1.0 - communication);
        format!(
            "{when} communication and waiting limit the run: even the busiest thread does no useful work for {lost} of the time."
        )
    }))
}

fn of_traced(row: &Value, what: &str, column: &str) -> Option<String> {
    let share = percent(row["time_share"].as_f64()?);
    Some(format!("{what} {} has the most time: {share} of the useful time.", row[column].as_str()?))
}

fn of_sampled(function: &Value, sampled: &Value) -> Option<String> {
    let name = function["short_name"].as_str()?;
    let (share, error) = (percent(function["time_share"].as_f64()?), percent(function["time_share_error"].as_f64()?));
    let line = function["place"].as_str().map(|place| format!(" Its hottest line is {place}.")).unwrap_or_default();
    Some(format!("The function {name} has the most time: {share} ± {error}, by {} samples.{line}", sampled["samples"]))
}

/// What the row's balance and its counters say. `table` has the columns that it can have.
fn evidence(page: &Page, row: &Value, table: &Value) -> Option<String> {
    let mut parts = Vec::new();
    for (column, unit) in [("balance", "rank"), ("thread_balance", "thread")] {
        let uneven = row[column].as_f64().filter(|&balance| balance < ACCEPTABLE && parts.is_empty());
        parts.extend(
            uneven.map(|balance| format!("the mean {unit} has only {} of the longest one's time", percent(balance))),
        );
    }
    parts.extend(row["ipc"].as_f64().map(|ipc| format!("{} {ipc:.2}", page.ipc_label())));
    for figure in table["rates"].as_array()?.iter().filter(|column| column["is_figure"] == true) {
        let value = row[figure["column"].as_str()?].as_f64();
        parts.extend(value.zip(figure["name"].as_str()).map(|(value, name)| format!("{name} {value:.3}")));
    }
    (!parts.is_empty()).then(|| format!("In it: {}.", parts.join("; ")))
}

fn hottest_loop(function: &Value, loops: &Value) -> Option<String> {
    let is_its_own = |own: &&Value| own["function"] == function["function"] && own["module"] == function["module"];
    let hottest = loops.as_array()?.iter().find(is_its_own)?;
    let (place, share) = (hottest["place"].as_str()?, percent(hottest["time_share"].as_f64()?));
    let mut text = format!(
        "Its hottest loop, at {place}, has {share}. Its machine code shows {}.",
        hottest["description"].as_str()?
    );
    if let Some((verdict, reason)) = hottest["verdict"].as_str().zip(hottest["reason"].as_str()) {
        text += &format!(" The measured verdict is {verdict}: {reason}.");
    }
    Some(text)
}

/// `gap` says what the samples miss. That time may be the function's too, so there is then no bound.
fn gain(page: &Page, row: &Value, gap: Option<&str>) -> Option<String> {
    let share = row["critical_path_share"].as_f64()?;
    let part = format!(
        "{} of the critical path, or {}",
        percent(share),
        readable_time(share * page.window.length_ns() as f64)
    );
    Some(match gap {
        None => format!("It holds {part}, which is about the most that making it faster could save."),
        Some(gap) => format!("Its own code holds {part}, which making it faster could save. {gap}"),
    })
}
