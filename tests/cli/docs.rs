//! The docs and the help are true. Blocks marked `sh` or `sql` are run on the merged sample. Those marked `bash` need
//! a cluster, an MPI program or a build, and are not. The walk needs MPI and Python, so `tests/python` runs it.

use crate::sandbox::{BINARY, Sandbox, project};

fn blocks(language: &str) -> Vec<String> {
    let docs = std::fs::read_dir(project("docs")).unwrap().map(|page| page.unwrap().path());
    let mut pages: Vec<_> = docs.filter(|page| page.extension().is_some_and(|ending| ending == "md")).collect();
    pages.retain(|page| !page.ends_with("walk.md"));
    pages.sort();
    pages.push(project("README.md").into());
    let text: String = pages.iter().map(|page| std::fs::read_to_string(page).unwrap()).collect();
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// With the sample where the docs say it is, and merged by the README's first command.
fn checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(project("tests"), sandbox.path("tests")).unwrap();
    let first = blocks("bash").into_iter().find_map(|block| Some(block.strip_prefix("cargo run -- ")?.to_owned()));
    sandbox.ok(&first.unwrap().split_whitespace().collect::<Vec<_>>());
    sandbox
}

#[test]
fn the_commands_in_the_docs_run() {
    let (sandbox, blocks) = (checkout(), blocks("sh"));
    assert!(blocks.len() >= 10);
    for block in blocks {
        let script = format!("burstlake() {{ \"$BINARY\" \"$@\"; }}\n{block}");
        let output = sandbox.program("sh").env("BINARY", BINARY).args(["-ec", &script]).output().unwrap();
        assert!(output.status.success(), "{block}{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn the_queries_in_the_docs_give_rows() {
    let (sandbox, queries) = (checkout(), blocks("sql"));
    assert!(queries.len() >= 10);
    for query in queries {
        assert!(!sandbox.rows(&query).is_empty(), "{query}");
    }
}

#[test]
fn every_command_has_an_example_a_completion_and_a_part_of_the_man_page() {
    let sandbox = Sandbox::new();
    let [help, man, bash] = [&["--help"][..], &["man"], &["completions", "bash"]].map(|args| sandbox.ok(args).out);
    let listed = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let commands = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<&str> = commands.filter(|command| !["", "help"].contains(command)).collect();
    assert!(commands.len() >= 19);
    for command in commands {
        assert!(
            sandbox.ok(&[command, "--help"]).out.contains(&format!("Example:\n  burstlake {command}")),
            "{command}"
        );
        assert!(
            man.contains(&format!(".SS {command}\n")) && bash.contains(&format!("burstlake,{command})")),
            "{command}"
        );
    }
    assert!(man.contains(r"\-\-allow\-truncated") && man.contains(r"\-\-memory\-limit"));
}
