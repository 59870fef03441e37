//! Writes `docs/commands.md` from the definitions of the commands and their flags.

use clap::{Arg, Command, CommandFactory};

use super::args::Cli;

const PAGE: &str = "docs/commands.md";
const OPENING: &str = "\
# Commands

<!-- Generated from the help. To update it: BURSTLAKE_WRITE_DOCS=1 cargo test --bin burstlake -->

`burstlake COMMAND --help` prints the same. The exit status is 0 on success, 1 on a failure and 2 on wrong usage; `record` and
`bottlenecks` give that of the program. `--cluster` needs a build for [Ballista](cluster.md), which also has `scheduler` and `executor`.
";

/// Markdown would take `<` for a tag, `*` for emphasis and `|` for the end of a cell.
fn escaped(text: &str) -> String {
    let outside_code = |part: &str| part.replace('<', "\\<").replace('*', "\\*");
    let parts = text.split('`').enumerate();
    let parts: Vec<String> =
        parts.map(|(place, part)| if place % 2 == 0 { outside_code(part) } else { part.to_owned() }).collect();
    parts.join("`").replace('|', "\\|")
}

fn meaning(flag: &Arg) -> String {
    let mut sentences = Vec::from_iter(flag.get_help().map(ToString::to_string));
    if flag.get_action().takes_values() {
        let choices = flag.get_possible_values().into_iter().map(|choice| match choice.get_help() {
            Some(help) => format!("`{}` ({help})", choice.get_name()),
            None => format!("`{}`", choice.get_name()),
        });
        let choices: Vec<String> = choices.collect();
        sentences.extend((!choices.is_empty()).then(|| format!("One of {}", choices.join(", "))));
        let default = flag.get_default_values().first().filter(|_| !flag.is_hide_default_value_set());
        sentences.extend(default.map(|value| format!("Default: `{}`", value.display())));
    }
    sentences.extend(flag.get_env().map(|name| format!("Variable: `{}`", name.display())));
    escaped(&sentences.join(". "))
}

fn table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let row = |flag: &Arg| {
        let short = flag.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
        format!("| {} | {} |\n", escaped(&format!("`{short}{flag}`")), meaning(flag))
    };
    let rows: String = flags.filter(|flag| !flag.is_hide_set() && flag.get_id() != "help").map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn about(command: &Command) -> String {
    escaped(&command.get_about().map(ToString::to_string).unwrap_or_default())
}

fn section(command: &Command) -> String {
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let example = after_help.trim_start_matches("Example:").trim();
    let flags = table(command.get_arguments().filter(|flag| !flag.is_global_set()));
    format!("\n## {}\n\n{}.\n\n```bash\n{example}\n```\n{flags}", command.get_name(), about(command))
}

fn page() -> String {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let commands = || program.get_subcommands().filter(|command| !command.is_hide_set());
    let listed = |command: &Command| format!("| [`{0}`](#{0}) | {1} |\n", command.get_name(), about(command));
    let list: String = commands().map(listed).collect();
    let shared = table(program.get_arguments().filter(|flag| flag.is_global_set()));
    let sections: String = commands().map(section).collect();
    format!("{OPENING}\n| Command | Job |\n|---|---|\n{list}\n## Every command\n{shared}{sections}")
}

#[test]
fn the_reference_follows_from_the_help() {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(PAGE);
    if std::env::var_os("BURSTLAKE_WRITE_DOCS").is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "{PAGE} is outdated; run this test with BURSTLAKE_WRITE_DOCS=1");
}
