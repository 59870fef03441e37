//! Fills the template in `page/`. Text from a trace is escaped in the HTML, and reaches the script only as JSON.

use minijinja::{Environment, context};
use serde_json::Value;

use crate::runtime::readable_time;
use crate::{Error, Result};

const ECHARTS: &str = include_str!("page/echarts/echarts.min.js");
const SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/pixels.js"),
    include_str!("page/timeline.js"),
    include_str!("page/behaviour.js"),
    include_str!("page/charts.js")
);
const MAX_DECIMALS: f64 = 9.0;
const UNKNOWN: &str = "–";

pub(super) fn render(content: &Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_filter("time", readable_time);
    templates.add_filter("count", count);
    templates.add_filter("fixed", fixed);
    templates.add_filter("percent", percent);
    templates.add_filter("significant", significant);
    templates.add_filter("bytes", bytes);
    templates.add_filter("prose", prose);
    // Only `<` can end a script element, and JSON has it nowhere but in strings.
    let json = content.to_string().replace('<', "\\u003c");
    let assets = context! { json, echarts => ECHARTS, script => SCRIPT, style => include_str!("page/style.css") };
    let values = context! { assets, ..minijinja::Value::from_serialize(content) };
    let page = templates.render_named_str("page.html", include_str!("page/page.html"), values);
    page.map_err(|cause| Error::Query(format!("cannot fill the page: {cause}")))
}

fn fixed(value: Option<f64>, decimals: usize) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| format!("{value:.decimals$}"))
}

fn percent(share: Option<f64>) -> String {
    share.map_or(UNKNOWN.to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// With three digits, or all that come before the point.
fn significant(value: Option<f64>) -> String {
    let digits_before_point =
        value.filter(|&value| value != 0.0).map_or(3.0, |value| value.abs().log10().floor() + 1.0);
    fixed(value, (3.0 - digits_before_point).clamp(0.0, MAX_DECIMALS) as usize)
}

fn bytes(bytes: f64) -> String {
    indicatif::DecimalBytes(bytes as u64).to_string()
}

/// A sentence that was written for a terminal, without the marks around its names.
fn prose(sentence: &str) -> String {
    sentence.replace('`', "")
}
