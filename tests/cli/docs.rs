//! The commands in the docs work. Blocks marked `sh` are run on the merged sample, and those marked `bash` are not.

use crate::sandbox::{BINARY, Sandbox, project};

#[test]
fn the_commands_in_the_docs_run() {
    let (sandbox, readme) = (Sandbox::new(), std::fs::read_to_string(project("README.md")).unwrap());
    let first = readme.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let args: Vec<String> =
        first.split(' ').map(|arg| if arg.contains('/') { project(arg) } else { arg.to_owned() }).collect();
    sandbox.ok(&args.iter().map(String::as_str).collect::<Vec<_>>());
    let pages =
        std::fs::read_dir(project("docs")).unwrap().map(|page| std::fs::read_to_string(page.unwrap().path()).unwrap());
    let pages: Vec<String> = pages.chain([readme.clone()]).collect();
    let blocks: Vec<&str> = pages
        .iter()
        .flat_map(|page| page.split("```sh\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(blocks.len() >= 3);
    for block in blocks {
        let script = format!("burstlake() {{ \"$BINARY\" \"$@\"; }}\n{block}");
        let output = sandbox.program("sh").env("BINARY", BINARY).args(["-ec", &script]).output().unwrap();
        assert!(output.status.success(), "{block}{}", String::from_utf8_lossy(&output.stderr));
    }
}
