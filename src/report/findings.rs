//! The sentences with which the page opens: what limits the run, where, on what evidence, and what mending it could gain.

use serde_json::Value;

use super::{Page, objects};
use crate::Result;
use crate::analysis::efficiency::{self, Measured, Scaling};
use crate::analysis::hotspots::{MIN_SAMPLES, times_by_function};
use crate::analysis::window::{Window, WindowOptions};
use crate::lake::Table;
use crate::runtime::{readable_time, short_name};

/// The POP centre takes an efficiency or a balance below this for a problem.
const ACCEPTABLE: f64 = 0.8;
/// With less of the useful time in samples, the program's own code is not what limits it.
const LITTLE_SAMPLED: f64 = 0.5;
const STEADY: &str = "Without start-up and shut-down,";
const BALANCES: [(&str, &str); 2] = [("balance", "rank"), ("thread_balance", "thread")];

fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share < 0.01), 100.0 * share)
}

/// `behaviour` is the data of that section.
pub(super) fn sentences(page: &Page, behaviour: &Value) -> Result<Vec<String>> {
    let (lake, run) = (page.subject.lake, page.subject.run);
    let steady = steady_state(page);
    let window = steady.as_ref().unwrap_or(&page.window);
    let in_window = (run.rows(Table::Samples) > 0).then(|| times_by_function(lake, run, window)).transpose()?;
    let in_window = in_window.filter(|(_, basis)| basis.samples >= MIN_SAMPLES);
    let coverage = in_window.as_ref().and_then(|(_, basis)| basis.coverage);
    let mut sentences = Vec::from_iter(limit(page, window, if steady.is_some() { STEADY } else { "Here" }, coverage)?);

    let sampled = &behaviour["functions"];
    let traced = behaviour["hotspots"]["functions"].get(0).filter(|_| sampled["is_the_only_source"] != true);
    let has_enough = |row: &&Value| row["samples"].as_u64() >= Some(MIN_SAMPLES);
    let functions: Vec<&Value> = sampled["rows"].as_array().into_iter().flatten().filter(has_enough).collect();
    let of_whole = if steady.is_some() { "In the whole run, the" } else { "The" };
    if let Some(function) = traced {
        sentences.extend(of_traced(function, &format!("{of_whole} function"), "function"));
        sentences.extend(evidence(page, function, &behaviour["hotspots"]));
        sentences.extend(gain(page, function, None));
    } else if let Some(&function) = functions.first() {
        sentences.extend(of_sampled(function, of_whole, sampled));
        sentences.extend(evidence(page, function, sampled));
        sentences.extend(hottest_loop(function, &sampled["loops"]));
        sentences.extend(gain(page, function, sampled["gap"].as_str()));
        sentences.extend(most_uneven(&functions));
        sentences.extend(most_critical(&functions));
        if let Some((of_steady, _)) = in_window {
            sentences.extend(other_leader(&objects(&of_steady.slice(0, 1))?[0], function));
        }
    } else if let Some(site) = behaviour["hotspots"]["sites"].get(0) {
        sentences.extend(of_traced(site, &format!("{of_whole} code at"), "site"));
        sentences.extend(evidence(page, site, &behaviour["hotspots"]));
        sentences.extend(gain(page, site, None));
    }
    Ok(sentences)
}

/// Starting MPI would pass for communication. `None` if the user has chosen a window, or all of the run is steady.
fn steady_state(page: &Page) -> Option<Window> {
    let steady = WindowOptions { steady: true, ..WindowOptions::default() };
    let steady = Window::among(&page.phases, page.subject.run, &steady, &mut Vec::new()).ok()?;
    (!page.options.is_given() && steady.length_ns() < page.window.length_ns()).then_some(steady)
}

/// `coverage` is the share of the window's useful time that is in samples.
fn limit(page: &Page, window: &Window, when: &str, coverage: Option<f64>) -> Result<Option<String>> {
    let measured = Measured { run: page.subject.run, window: window.clone(), ideal_ns: None };
    let factors = objects(&efficiency::factors(page.snapshot, &[measured], Scaling::Unknown, &mut Vec::new())?)?;
    let factor = |name: &str| factors.first()?[name].as_f64();
    let (Some(balance), Some(communication)) = (factor("load_balance"), factor("communication_efficiency")) else {
        return Ok(None);
    };
    let useful = percent(balance * communication);
    Ok(Some(if balance * communication >= ACCEPTABLE {
        match coverage.filter(|&coverage| coverage < LITTLE_SAMPLED).map(percent) {
            None => format!("{when} computation limits the run: {useful} of all threads' time is useful."),
            Some(sampled) => format!(
                "{when} {useful} of all threads' time lies between calls, and only {sampled} of that is in the program's own \
                 code. In the rest a thread ran the kernel, slept, waited for a core or was not sampled."
            ),
        }
    } else if balance < communication {
        let (mean, saved) = (percent(balance), percent(communication * (1.0 - balance)));
        format!(
            "{when} imbalance limits the run: the mean thread has {mean} of the busiest one's work. Perfect balance would save {saved} of the time."
        )
    } else {
        let lost = percent(1.0 - communication);
        format!(
            "{when} communication and waiting limit the run: even the busiest thread does no useful work for {lost} of the time."
        )
    }))
}

/// The function by which the longest rank or thread is furthest beyond the mean, unless that is the first.
fn most_uneven(functions: &[&Value]) -> Option<String> {
    let excess = |row: &Value| Some(row["time_share"].as_f64()? * (1.0 / unevenness(row)?.0 - 1.0));
    let row = leader_after_first(functions, excess)?;
    Some(format!("The most imbalance is in {}: {}.", name_and_place(row)?, unevenness(row)?.1))
}

fn most_critical(functions: &[&Value]) -> Option<String> {
    let share = |row: &Value| row["critical_path_share"].as_f64();
    let row = leader_after_first(functions, share)?;
    Some(format!("The largest share of the critical path is in {}: {}.", name_and_place(row)?, percent(share(row)?)))
}

/// The row with the greatest figure, unless that is the first row.
fn leader_after_first<'a>(rows: &[&'a Value], figure: impl Fn(&Value) -> Option<f64>) -> Option<&'a Value> {
    let figures = rows.iter().enumerate().rev().filter_map(|(place, row)| Some((place, figure(row)?)));
    let (place, _) = figures.max_by(|(_, one), (_, other)| one.total_cmp(other))?;
    (place > 0).then(|| rows[place])
}

fn name_and_place(row: &Value) -> Option<String> {
    let name = row["short_name"].as_str()?;
    Some(row["place"].as_str().map_or(name.to_owned(), |place| format!("{name} ({place})")))
}

/// A row's balance and its words, if it is poor.
fn unevenness(row: &Value) -> Option<(f64, String)> {
    BALANCES.into_iter().find_map(|(column, unit)| {
        let balance = row[column].as_f64().filter(|&balance| balance < ACCEPTABLE)?;
        Some((balance, format!("the mean {unit} has only {} of the longest one's time", percent(balance))))
    })
}

fn other_leader(of_steady: &Value, of_whole: &Value) -> Option<String> {
    let name = short_name(of_steady["function"].as_str().filter(|&name| of_whole["function"] != name)?);
    Some(format!("{STEADY} the function {name} has the most time: {}.", percent(of_steady["time_share"].as_f64()?)))
}

fn of_traced(row: &Value, what: &str, column: &str) -> Option<String> {
    let share = percent(row["time_share"].as_f64()?);
    Some(format!("{what} {} has the most time: {share} of the useful time.", row[column].as_str()?))
}

fn of_sampled(function: &Value, article: &str, sampled: &Value) -> Option<String> {
    let name = function["short_name"].as_str()?;
    let (share, error) = (percent(function["time_share"].as_f64()?), percent(function["time_share_error"].as_f64()?));
    let line = function["place"].as_str().map(|place| format!(" Its hottest line is {place}.")).unwrap_or_default();
    Some(format!(
        "{article} function {name} has the most time: {share} ± {error}, from {} samples.{line}",
        sampled["samples"]
    ))
}

/// What the row's balance and its counters say. `table` has the columns that it can have.
fn evidence(page: &Page, row: &Value, table: &Value) -> Option<String> {
    let mut parts = Vec::from_iter(unevenness(row).map(|(_, words)| words));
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
        text += &format!(" What bounds it, as measured on the same command: {verdict} ({reason}).");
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
