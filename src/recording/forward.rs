//! Tells launchers to pass the probe's variables on to the ranks on other hosts.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::{Error, Result};

/// Open MPI's two settings that name variables for its remote ranks.
const LIST: &str = "mca_base_env_list";
const FILE: &str = "mca_base_envar_file_prefix";
/// From this version on, Open MPI ignores the file, and takes the list also beside `-x`.
const OPEN_MPI_WITHOUT_FILE: u32 = 5;
/// What `srun` exports, unless `--export` says otherwise. `sbatch --export` sets the first.
const SLURM_LISTS: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];
const EXPORT_FLAG: &str = "--export";

/// Gives the command our own list in `variable`, with `first` before it.
pub(super) fn put_first(command: &mut Command, variable: &str, first: &OsStr, delimiter: &str) {
    let mut list = first.to_owned();
    if let Some(others) = std::env::var_os(variable).filter(|others| !others.is_empty()) {
        list.push(delimiter);
        list.push(others);
    }
    command.env(variable, list);
}

/// Open MPI gives ranks on other hosts only the variables that it is told of. Version 4 refuses its list beside any `-x`,
/// and a file of options counts as `-x`. So ours go where the user's are.
pub(super) fn for_open_mpi(command: &mut Command, names: &[&str], version: Option<u32>, folder: &Path) -> Result<()> {
    let variable = |setting: &str| format!("OMPI_MCA_{setting}");
    let delimiter = std::env::var(variable(LIST) + "_delimiter").unwrap_or(";".to_owned());
    static IN_FILES: LazyLock<Option<(String, String)>> = LazyLock::new(list_in_files);
    let has_list = std::env::var_os(variable(LIST)).is_some();
    if !has_list && let Some((theirs, delimiter)) = IN_FILES.clone() {
        command.env(variable(LIST), [names.join(&delimiter), theirs].join(&delimiter));
        return Ok(());
    }
    if has_list || version.is_some_and(|version| version >= OPEN_MPI_WITHOUT_FILE) {
        put_first(command, &variable(LIST), names.join(&delimiter).as_ref(), &delimiter);
        return Ok(());
    }
    let file = folder.join("open-mpi.options");
    let has_own_list = command.get_args().any(|word| word == LIST);
    if !has_own_list && !file.to_string_lossy().contains([',', ':']) {
        let options: String = names.iter().map(|name| format!("-x {name}\n")).collect();
        std::fs::write(&file, options).map_err(|cause| Error::file(file.display(), cause))?;
        put_first(command, &variable(FILE), file.as_os_str(), ",");
    }
    Ok(())
}

/// The list and its delimiter, if the user's or the site's file of Open MPI's parameters has one.
fn list_in_files() -> Option<(String, String)> {
    let mut command = Command::new("ompi_info");
    // It would spend a fifth of a second on loading components, none of which has a say in these settings.
    command.env("OMPI_MCA_mca_base_component_path", "/dev/null");
    let output = command.args(["--parsable", "--level", "9", "--param", "mca", "base"]).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let value = |setting: &str| {
        let prefix = format!("mca:mca:base:param:{setting}:value:");
        let value = text.lines().find_map(|line| line.strip_prefix(&prefix))?;
        // One that has a colon is in quotes.
        Some(value.trim_matches('"').to_owned()).filter(|value| !value.is_empty())
    };
    Some((value(LIST)?, value(&format!("{LIST}_delimiter"))?))
}

/// One of Slurm's lists of what to export, with these names too.
fn exporting(list: &OsStr, names: &[&str]) -> OsString {
    let has = |word: &str| list.to_string_lossy().split(',').any(|own| own.eq_ignore_ascii_case(word));
    if has("ALL") {
        return list.to_owned();
    }
    let mut longer = OsString::from(names.join(","));
    if !has("NONE") && !has("NIL") && !list.is_empty() {
        longer.push(",");
        longer.push(list);
    }
    longer
}

pub(super) fn for_slurm(command: &mut Command, names: &[&str]) {
    for variable in SLURM_LISTS {
        if let Some(list) = std::env::var_os(variable) {
            command.env(variable, exporting(&list, names));
        }
    }
}

/// The words of a command, with these names in the `--export` of an `srun` that it begins with.
pub(super) fn with_exports(words: &[OsString], program: &Path, names: &[&str]) -> Vec<OsString> {
    let mut words = words.to_vec();
    if Path::new(&words[0]).file_name() != Some("srun".as_ref()) {
        return words;
    }
    // What comes after the program is its own.
    let end = words.iter().position(|word| Path::new(word).file_name() == program.file_name()).filter(|&end| end > 0);
    for place in 1..end.unwrap_or(words.len()) {
        let joined = words[place].to_str().and_then(|word| word.strip_prefix(EXPORT_FLAG)?.strip_prefix('='));
        if let Some(list) = joined {
            let mut word = OsString::from(format!("{EXPORT_FLAG}="));
            word.push(exporting(list.as_ref(), names));
            words[place] = word;
        } else if words[place - 1] == EXPORT_FLAG {
            words[place] = exporting(&words[place], names);
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn srun_exports_our_variables_too() {
        let rewritten = |line: &str| {
            let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
            with_exports(&words, "./app".as_ref(), &["A", "B"]).join(" ".as_ref())
        };
        assert_eq!(rewritten("srun --export=NONE ./app --export=NONE"), "srun --export=A,B ./app --export=NONE");
        assert_eq!(rewritten("/usr/bin/srun --export X=1,Y ./app"), "/usr/bin/srun --export A,B,X=1,Y ./app");
        assert_eq!(rewritten("srun --export=X=1,ALL ./app"), "srun --export=X=1,ALL ./app");
        assert_eq!(rewritten("mpirun --export=NONE ./app"), "mpirun --export=NONE ./app");
    }
}
