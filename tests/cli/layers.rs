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
                    "Error" | "Result" => "runtime",
                    other => other,
                };
                let is_below = layers.get(used).is_some_and(|other| other > line);
                assert!(used == folder || is_below, "{} uses crate::{root}", file.display());
            }
        }
    }
}
