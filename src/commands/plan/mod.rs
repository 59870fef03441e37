//! Finds the fewest runs that cover a list of counters, and writes the tracer's configuration for each.

mod search;

use crate::lake::Lake;
use crate::output::Report;
use crate::runtime::unknown_name;
use crate::{Error, Result};

const DEFAULT_ANCHORS: [&str; 2] = ["PAPI_TOT_INS", "PAPI_TOT_CYC"];

/// The counters that are wanted, and what the processor allows.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The counters to record
    #[arg(required = true, value_name = "COUNTER", value_delimiter = ',')]
    pub counters: Vec<String>,
    /// How many counters one run can record, its anchors included
    #[arg(long, value_name = "N")]
    pub slots: usize,
    /// The counters to put in every run, or none [default: PAPI_TOT_INS,PAPI_TOT_CYC]
    #[arg(long, value_name = "COUNTER", value_delimiter = ',')]
    pub anchor: Vec<String>,
    /// Counters that must be in one run, as A,B; may be repeated
    #[arg(long, value_name = "GROUP")]
    pub together: Vec<String>,
    /// Counters of which no two can be in one run, as A,B; may be repeated
    #[arg(long, value_name = "GROUP")]
    pub apart: Vec<String>,
    /// Whose configuration to write
    #[arg(long, value_enum, default_value_t)]
    pub format: PlanFormat,
}

/// How a plan is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum PlanFormat {
    /// A <counters> element of extrae.xml for each run
    #[default]
    Extrae,
    /// A SCOREP_METRIC_PAPI line for each run
    Scorep,
    /// For programs
    Json,
}

/// The result of [`Lake::plan`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The counters of each run that is needed.
    pub runs: Vec<Vec<String>>,
    /// The wanted counters that the lake has.
    pub already_recorded: Vec<String>,
    /// What the user should know.
    pub warnings: Vec<String>,
    format: PlanFormat,
}

impl Plan {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        Ok(Report::saying(render(self.format, &self.runs, &self.already_recorded), &self.warnings))
    }
}

pub(super) fn run(lake: &Lake, options: &PlanOptions) -> Result<Plan> {
    let anchors = match options.anchor.as_slice() {
        [] => DEFAULT_ANCHORS.map(str::to_owned).to_vec(),
        [none] if none.eq_ignore_ascii_case("none") => Vec::new(),
        anchors => anchors.to_vec(),
    };
    let (names, anchors) = (distinct(anchors.iter().chain(&options.counters))?, distinct(&anchors)?.len());
    let room = options.slots.saturating_sub(anchors);
    if options.slots < anchors.max(1) + usize::from(anchors > 0 && names.len() > anchors) {
        return Err(Error::Usage(format!(
            "{} slots leave no room beside {anchors} anchors; see --anchor",
            options.slots
        )));
    }
    let resolve = |groups: &[String]| -> Result<Vec<Vec<usize>>> {
        let place = |name: &str| names.iter().position(|known| known.eq_ignore_ascii_case(name.trim()));
        let find =
            |name| place(name).ok_or_else(|| unknown_name("wanted counter", name, names.iter().map(String::as_str)));
        groups.iter().map(|group| group.split(',').map(find).collect()).collect()
    };
    let (together, apart) = (resolve(&options.together)?, resolve(&options.apart)?);
    let clash = |a: &[usize], b: &[usize]| {
        apart.iter().any(|group| a.iter().any(|x| group.contains(x) && b.iter().any(|y| x != y && group.contains(y))))
    };
    let mut items: Vec<Vec<usize>> = (anchors..names.len()).map(|counter| vec![counter]).collect();
    for group in &together {
        let joined: Vec<usize> =
            items.extract_if(.., |item| item.iter().any(|counter| group.contains(counter))).flatten().collect();
        items.extend(Some(joined).filter(|joined| !joined.is_empty()));
    }
    let show = |item: &[usize]| item.iter().map(|&counter| names[counter].clone()).collect::<Vec<_>>();
    for item in items.iter().chain([&Vec::new()]) {
        let run: Vec<usize> = (0..anchors).chain(item.iter().copied()).collect();
        if item.len() > room || clash(&run, &run) {
            let cause = if item.len() > room { "they do not fit the slots" } else { "--apart forbids it" };
            return Err(Error::Refused(format!("{} must be in one run, and {cause}", show(&run).join(", "))));
        }
    }
    let recorded = lake.snapshot()?.manifest.runs;
    let is_recorded = |item: &[usize]| {
        let has = |run: &crate::lake::Run, name: &str| {
            run.counters.iter().any(|c| c.values > 0 && (c.name.eq_ignore_ascii_case(name) || c.column == name))
        };
        recorded.iter().any(|run| show(item).iter().all(|name| has(run, name)))
    };
    let skipped: Vec<usize> = items.extract_if(.., |item| is_recorded(item)).flatten().collect();
    let clashes: Vec<Vec<bool>> = items.iter().map(|a| items.iter().map(|b| a != b && clash(a, b)).collect()).collect();
    let (places, is_proven) = search::fewest_runs(&items.iter().map(Vec::len).collect::<Vec<_>>(), &clashes, room);
    let wants_anchor = |anchor: &usize| options.counters.iter().any(|name| name.eq_ignore_ascii_case(&names[*anchor]));
    let lacks_anchor = (0..anchors).filter(wants_anchor).any(|anchor| !is_recorded(&[anchor]));
    let mut runs =
        vec![(0..anchors).collect::<Vec<_>>(); places.iter().max().map_or(usize::from(lacks_anchor), |last| last + 1)];
    items.iter().zip(places).for_each(|(item, run)| runs[run].extend(item));
    runs.iter_mut().for_each(|run| run.sort_unstable());
    runs.sort();
    let already_recorded = show(&skipped);
    let mut warnings = Vec::new();
    if !skipped.is_empty() {
        warnings.push(format!("not planned, because {} has them: {}", lake.root, already_recorded.join(", ")));
    }
    if !is_proven {
        warnings.push("the search was cut short, so fewer runs may be possible".to_owned());
    }
    Ok(Plan { runs: runs.iter().map(|run| show(run)).collect(), already_recorded, warnings, format: options.format })
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<Vec<String>> {
    let mut distinct: Vec<String> = Vec::new();
    for name in names.into_iter().map(|name| name.trim()) {
        if name.is_empty()
            || name.contains(|c: char| c.is_whitespace() || c.is_control())
            || distinct.len() > crate::model::MAX_COUNTERS
        {
            return Err(Error::Usage(format!(
                "'{name}' cannot be planned: a counter's name is one word, and 1024 are the limit"
            )));
        }
        if !distinct.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            distinct.push(name.to_owned());
        }
    }
    Ok(distinct)
}

fn render(format: PlanFormat, runs: &[Vec<String>], skipped: &[String]) -> String {
    if format == PlanFormat::Json {
        return format!("{:#}", serde_json::json!({"runs": runs, "already_recorded": skipped}));
    }
    if runs.is_empty() {
        return "No run is needed.".to_owned();
    }
    let one = |(index, run): (usize, &Vec<String>)| {
        let (title, list) = (format!("run {} of {}", index + 1, runs.len()), run.join(","));
        if format == PlanFormat::Scorep {
            return format!("# {title}\nexport SCOREP_METRIC_PAPI={}", crate::runtime::shell_word(&list));
        }
        let list = list.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!(
            "<!-- {title} -->\n<counters enabled=\"yes\">\n  <cpu enabled=\"yes\" starting-set-distribution=\"1\">\n    \
             <set enabled=\"yes\" domain=\"all\">{list}</set>\n  </cpu>\n</counters>"
        )
    };
    runs.iter().enumerate().map(one).collect::<Vec<_>>().join("\n\n")
}
