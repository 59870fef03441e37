//! Shell completions and the manual page, both made from the definitions of the flags.

use std::io::Write;

use burstlake::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::args::Cli;

pub fn completions(shell: Shell, out: &mut impl Write) -> Result<()> {
    // The generator panics if a write fails, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "burstlake", &mut script);
    Ok(out.write_all(&script).and_then(|()| out.flush())?)
}

/// One page for all commands.
pub fn man_page(out: &mut impl Write) -> Result<()> {
    let program = Cli::command().after_help(None);
    let page = Man::new(program.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    for command in program.get_subcommands() {
        let page =
            Man::new(command.clone().bin_name(format!("burstlake {}", command.get_name())).disable_help_flag(true));
        let mut text = Vec::new();
        page.render_synopsis_section(&mut text)?;
        page.render_description_section(&mut text)?;
        page.render_options_section(&mut text)?;
        page.render_extra_section(&mut text)?;
        writeln!(out, ".SS {}", command.get_name())?;
        // The command's own sections become paragraphs of this one.
        for line in String::from_utf8_lossy(&text).lines() {
            writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
    }
    writeln!(
        out,
        ".SH EXIT STATUS\n0 when done, 1 on a failure, 2 on wrong usage. \\fBrecord\\fR gives that of its command."
    )?;
    Ok(out.flush()?)
}
