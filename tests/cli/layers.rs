//! The code has one direction: a folder uses only those below it in the picture in `docs/architecture.md`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::sandbox::project;

/// Each folder of `src`, with the number of its line in the picture.
fn layers() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let picture = page.split("```").nth(1).unwrap();
    let folders = |(line, text): (usize, &str)| -> Vec<(String, usize)> {
        let names = text.split_whitespace().map_while(|word| word.strip_suffix('/'));
        names.map(|name| (name.to_owned(), line)).collect()
    };
    picture.lines().enumerate().flat_map(folders).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The first names of the paths that begin with `crate::`, comments aside.
fn roots(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let name = |path: &str| path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(name).collect()
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let layers = layers();
    let src = PathBuf::from(project("src"));
    let mut entries: Vec<String> =
        src.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    entries.retain(|name| name != "lib.rs" && name != "main.rs");
    entries.sort();
    assert_eq!(entries, layers.keys().cloned().collect::<Vec<_>>());
    for (folder, line) in &layers {
        for file in sources(&src.join(folder)) {
            for root in roots(&std::fs::read_to_string(&file).unwrap()) {
                let used = match root.as_str() {
                    "seeded" => continue,
                    "Error" | "Result" | "Warning" | "WarningKind" => "runtime",
                    other => other,
                };
                let is_below = layers.get(used).is_some_and(|other| other > line);
                assert!(used == folder || is_below, "{} uses crate::{root}", file.display());
            }
        }
    }
}

/// The files of `matching` that a file of it uses, as `folder/name`.
fn used_in_matching(folder: &str, source: &str) -> Vec<String> {
    let name = |path: &str| path.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect::<String>();
    let code = source.split("#[cfg(test)]").next().unwrap();
    let uses = code.lines().filter_map(|line| line.strip_prefix("use "));
    let used = uses.filter_map(|path| match path.strip_prefix("crate::matching::") {
        Some(rest) => rest.split_once("::").map(|(other, file)| format!("{other}/{}", name(file))),
        None => path.strip_prefix("super::").map(|file| format!("{folder}/{}", name(file))),
    });
    used.collect()
}

#[test]
fn matching_has_no_circle_of_folders_or_files() {
    const LOWEST_FIRST: [&str; 6] = ["bursts", "pair", "survey", "estimate", "units", "judge"];
    let mut lower: Vec<String> = Vec::new();
    for folder in LOWEST_FIRST {
        let described = |file: PathBuf| {
            let name = format!("{folder}/{}", file.file_stem().unwrap().display());
            (name, used_in_matching(folder, &std::fs::read_to_string(file).unwrap()))
        };
        let mut left: Vec<_> =
            sources(project(&format!("src/matching/{folder}")).as_ref()).into_iter().map(described).collect();
        while let Some(place) = left.iter().position(|(_, used)| used.iter().all(|other| lower.contains(other))) {
            lower.push(left.remove(place).0);
        }
        assert!(left.is_empty(), "these use each other, or a folder above: {left:?}");
    }
    let beside_folders = ["mod.rs", "orders.rs", "work.rs"];
    assert_eq!(lower.len() + beside_folders.len(), sources(project("src/matching").as_ref()).len());
}
