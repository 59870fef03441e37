//! Kills, interruptions and full disks.

use std::io::Write;
use std::process::Stdio;
use std::time::Instant;

use crate::prv::*;
use crate::sandbox::{BINARY, Sandbox, sample};

#[test]
fn a_kill_at_any_moment_leaves_the_old_state_or_the_new() {
    let sandbox = Sandbox::new();
    let steps: Vec<Step> = (0..60).map(|k| (k as u8 % 4, k % 3, 1000, (50, 5))).collect();
    program(&steps, &["A"], &[1]).save(&sandbox, "x");
    program(&steps, &["B"], &[2]).save(&sandbox, "y");
    sandbox.ok(&["merge", "x.prv", "--lake", "old"]);
    let reset =
        || assert!(sandbox.program("sh").args(["-c", "rm -rf lake; cp -R old lake"]).status().unwrap().success());
    let state = || sandbox.set("lake", "SELECT run, count(*) FROM bursts GROUP BY run; SELECT * FROM merged");
    for command in ["ingest", "merge"] {
        reset();
        let (old, started) = (state(), Instant::now());
        sandbox.ok(&[command, "y.prv"]);
        let (whole, new) = (started.elapsed(), state());
        assert_ne!(old, new);
        for attempt in 0..25 {
            reset();
            let mut child =
                sandbox.command(&[command, "y.prv"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            // Multiples of the golden ratio scatter evenly, and the root moves them towards the commit.
            std::thread::sleep(whole.mul_f64((f64::from(attempt) * 0.618).fract().sqrt()));
            child.kill().unwrap();
            child.wait().unwrap();
            assert!([&old, &new].contains(&&state()), "{command}, attempt {attempt}");
            sandbox.ok(&[command, "y.prv"]);
            assert!(state() == new);
            sandbox.assert_tidy("lake");
        }
    }
}

#[test]
fn ctrl_c_stops_and_cleans_up() {
    let (sandbox, server) = (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/slow.prv", server.local_addr().unwrap());
    let child = sandbox.command(&["ingest", &sample(1), &url]).stderr(Stdio::piped()).spawn().unwrap();
    // The second trace never arrives, so the signal comes when the first is staged.
    let _open = server.incoming().map(Result::unwrap).find_map(|mut stream| {
        let request = crate::remote::request_line(&stream);
        let is_trace = request.contains("slow.prv");
        let status = if is_trace { "200 OK" } else { "404 Not Found" };
        write!(
            stream,
            "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            if is_trace { 99 } else { 0 }
        )
        .unwrap();
        (is_trace && request.starts_with("GET")).then_some(stream)
    });
    assert!(sandbox.files("lake").keys().any(|file| file.extension().is_some_and(|extension| extension == "parquet")));
    assert!(sandbox.program("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(130), b"error: interrupted\n".to_vec()));
    assert!(!sandbox.path("lake").exists());
}

#[test]
fn a_disk_that_takes_no_more_gives_an_error_and_keeps_the_lake() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["ingest", &sample(1)]);
    let before = sandbox.files("lake");
    let output = sandbox
        .program("sh")
        .args(["-c", "ulimit -f 8; exec \"$@\"", "sh", BINARY, "merge", &sample(2)])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("File too large"));
    assert!(sandbox.files("lake") == before);
}
