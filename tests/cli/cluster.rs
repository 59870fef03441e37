//! A scheduler and two executors on loopback, with the lake on S3.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::campaigns::{BY_PROGRAM, three_lakes};
use crate::prv::*;
use crate::remote::Bucket;
use crate::sandbox::{Sandbox, sample};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    assert!(
        (0..3000).any(|_| is_so() || (std::thread::sleep(Duration::from_millis(50)), false).1),
        "{what} never happened"
    );
}

/// Starts a server on a free port, whose next is free too, and gives its address.
fn start(sandbox: &Sandbox, args: &[&str]) -> (Server, String) {
    let free = || {
        let port = TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?.port();
        TcpListener::bind(("127.0.0.1", port.checked_add(1)?)).ok().map(|_| format!("127.0.0.1:{port}"))
    };
    let address = std::iter::repeat_with(free).flatten().next().unwrap();
    let server = Server(sandbox.command(args).args(["--listen", &address, "--threads", "1"]).spawn().unwrap());
    wait_until("the server's start", || TcpStream::connect(&address).is_ok());
    (server, address)
}

#[test]
#[ignore = "needs an S3 server"]
fn a_cluster_gives_the_rows_of_one_process_and_survives_losing_an_executor() {
    let bucket = Bucket::new();
    let (sandbox, lake) = (&bucket.sandbox, format!("{}/lake", bucket.url));
    let (_scheduler, address) = start(sandbox, &["scheduler"]);
    let mut executors: Vec<_> = (0..2).map(|_| start(sandbox, &["executor", "--cluster", &address])).collect();
    let on_cluster = |args: &[&str]| sandbox.ok(&[args, &["--cluster", &address, "--lake", &lake]].concat()).out;

    on_cluster(&["merge", &sample(1), &sample(2), &sample(3)]);
    sandbox.ok(&["merge", &sample(1), &sample(2), &sample(3)]);
    let everything = "SELECT * FROM merged; SELECT * FROM matches";
    assert!(sandbox.set(&lake, everything) == sandbox.set("lake", everything));
    let query = ["sql", "SELECT counter, origin, count(*) FROM provenance GROUP BY 1, 2 ORDER BY 1, 2"];
    assert_eq!(on_cluster(&query), sandbox.ok(&query).out);
    let dataset = ["dataset", "--target", "sw_loads / sw_blocks", "-o", "set", "--force"];
    assert_eq!(on_cluster(&dataset), sandbox.ok(&dataset).out);

    // Three ranks that are each too long to share a unit, so that both executors have work.
    for (name, counter, factor) in [("x", "A", 1), ("y", "B", 2)] {
        let mut prv = Prv::new(3, &[counter]);
        (0..3 * 40_000).for_each(|k| _ = prv.burst(k as usize % 3, &[factor * k], SEND, 1));
        prv.save(sandbox, name);
    }
    let long = format!("{}/long", bucket.url);
    sandbox.ok(&["ingest", "x.prv", "y.prv", "--lake", &long]);
    let mut merge = sandbox.command(&["merge", "--cluster", &address, "--lake", &long]);
    let merge = merge.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the handing out of the merge", || bucket.holds("order-2.json"));
    std::thread::sleep(Duration::from_millis(300));
    executors.pop();
    let outcome = merge.wait_with_output().unwrap();
    sandbox.ok(&["info", "--verify", "--lake", &long]);
    assert!(outcome.status.success(), "{outcome:?}");
    assert_eq!(sandbox.rows_in(&long, "SELECT count(*), sum((b = 2 * a)::INT) FROM merged"), "120000,120000");
}

#[test]
fn an_executor_checks_what_it_reads() {
    let new = crate::lake::two_runs();
    let old = Sandbox::new();
    old.copy_lake("lake-v1");
    let (_scheduler, address) = start(&new, &["scheduler"]);
    let _executor = start(&new, &["executor", "--cluster", &address]);
    for sandbox in [&new, &old] {
        let query = ["sql", "SELECT * FROM merged ORDER BY rank"];
        let on_cluster = [&query[..], &["--cluster", &address]].concat();
        let (path, intact) = sandbox.files("lake/merged").pop_first().unwrap();
        let intact = intact.unwrap();
        // Parquet itself notices nothing if the name of a run changes.
        let mut content = intact.clone();
        let name = content.windows(5).position(|bytes| bytes == b"\x01\0\0\0x").unwrap();
        content[name + 4] ^= 1;
        std::fs::write(&path, content).unwrap();
        let file = path.file_name().unwrap().to_str().unwrap();
        sandbox.run(&on_cluster).says(1, &[&format!("{file}: this file of the lake is damaged")]);
        std::fs::write(&path, intact).unwrap();
        assert_eq!(sandbox.ok(&on_cluster).out, sandbox.ok(&query).out);
    }
}

#[test]
fn a_cluster_queries_a_campaign() {
    let sandbox = Sandbox::new();
    three_lakes(&sandbox, "lake");
    let (_scheduler, address) = start(&sandbox, &["scheduler"]);
    let _executor = start(&sandbox, &["executor", "--cluster", &address]);
    let of_view = "SELECT lake, count(*) FROM provenance WHERE lake <> 'p/2' GROUP BY 1 ORDER BY 1";
    let of_analysis = "SELECT lake, run, transfer_efficiency FROM efficiency ORDER BY 1, 2";
    let queries =
        [BY_PROGRAM, of_view, of_analysis, "SELECT count(*) FROM wait_profile"].map(|query| vec!["sql", query]);
    for command in queries.iter().map(Vec::as_slice).chain([&["efficiency"][..]]) {
        assert_eq!(sandbox.ok(&[command, &["--cluster", &address]].concat()).out, sandbox.ok(command).out);
    }
}

#[test]
fn a_view_that_the_client_keeps_in_a_file_reaches_the_cluster() {
    let sandbox = crate::memory::merged_runs();
    let (_scheduler, address) = start(&sandbox, &["scheduler"]);
    let _executor = start(&sandbox, &["executor", "--cluster", &address]);
    let query = ["sql", "SELECT count(*), sum(wait_ns) FROM wait_states", "--memory-limit", "16M"];
    assert_eq!(sandbox.ok(&[&query[..], &["--cluster", &address]].concat()).out, sandbox.ok(&query).out);
}

#[test]
fn an_absent_scheduler_is_named() {
    let (sandbox, closed) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    sandbox.refuses(&["merge", &sample(1), "--cluster", &closed.to_string()], "no scheduler answers");
}
