//! S3 and HTTP. Every server is on loopback.

mod conditions;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use object_store::ObjectStoreExt;

use crate::sandbox::{Sandbox, project, sample};

const KEY: &str = "burstlake";
const SECRET: &str = "burstlake-test-secret";

fn with_endpoint(endpoint: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let variables = [("AWS_ENDPOINT_URL", endpoint), ("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", SECRET)];
    sandbox.variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    sandbox
}

/// A sandbox that is set up for the test server, and a prefix of its own in the bucket `test`.
pub struct Bucket {
    pub sandbox: Sandbox,
    pub url: String,
    store: object_store::aws::AmazonS3,
    runtime: tokio::runtime::Runtime,
}

impl Bucket {
    /// A test that calls this is marked `#[ignore = "needs an S3 server"]`.
    pub fn new() -> Self {
        let port = std::env::var("BURSTLAKE_TEST_S3_PORT").expect("CONTRIBUTING.md says how to start the S3 server");
        let endpoint = format!("http://127.0.0.1:{}", port.parse::<u16>().unwrap());
        let builder = object_store::aws::AmazonS3Builder::new().with_endpoint(&endpoint).with_allow_http(true);
        let store =
            builder.with_bucket_name("test").with_access_key_id(KEY).with_secret_access_key(SECRET).build().unwrap();
        Self {
            sandbox: with_endpoint(&endpoint),
            url: format!("s3://test/{} é", uuid::Uuid::new_v4()),
            store,
            runtime: tokio::runtime::Runtime::new().unwrap(),
        }
    }

    pub fn put(&self, name: &str, content: Vec<u8>) -> String {
        let path = object_store::path::Path::parse(format!("{}/{name}", &self.url["s3://test/".len()..])).unwrap();
        self.runtime.block_on(self.store.put(&path, content.into())).unwrap();
        format!("{}/{name}", self.url)
    }

    /// Whether any object of this test has this name.
    #[cfg(feature = "cluster")]
    pub fn holds(&self, name: &str) -> bool {
        let prefix = object_store::path::Path::parse(&self.url["s3://test/".len()..]).unwrap();
        let objects =
            futures::TryStreamExt::try_collect::<Vec<_>>(object_store::ObjectStore::list(&self.store, Some(&prefix)));
        self.runtime.block_on(objects).unwrap().iter().any(|object| object.location.filename() == Some(name))
    }

    /// Copies a run of the sample, and gives its URL.
    pub fn sample(&self, run: u32) -> String {
        self.put(&format!("run{run}.pcf"), std::fs::read(project(&format!("tests/data/run{run}.pcf"))).unwrap());
        self.put(&format!("run{run}.prv.gz"), std::fs::read(sample(run)).unwrap())
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn a_merge_on_s3_gives_the_rows_of_one_on_disk() {
    let bucket = Bucket::new();
    let (sandbox, lake) = (&bucket.sandbox, format!("{}/lake", bucket.url));
    sandbox.ok(&["merge", &bucket.sample(1), &bucket.sample(2), "--lake", &lake]);
    sandbox.ok(&["merge", &sample(1), &sample(2)]);
    let query = "SELECT * FROM merged ORDER BY rank, seq";
    assert!(sandbox.rows_in(&lake, query) == sandbox.rows(query));
    let rows = format!("{}/rows.csv", bucket.url);
    sandbox.ok(&["sql", "--lake", &lake, query, "-o", &rows]);
    sandbox.refuses(&["sql", "--lake", &lake, query, "-o", &rows], "--force");
    sandbox.refuses(&["ingest", &sample(1), "--lake", &bucket.url], "this is a campaign");
    bucket.put("notes/a.txt", Vec::from("a"));
    sandbox.refuses(&["ingest", &sample(1), "--lake", &format!("{}/notes", bucket.url)], "holds other things");
}

#[test]
#[ignore = "needs an S3 server"]
fn large_objects_go_up_in_parts_and_come_down_in_ranges() {
    let bucket = Bucket::new();
    let (sandbox, trace) = (&bucket.sandbox, format!("{}/large.prv", bucket.url));
    sandbox.ok(&["ingest", &sample(1)]);
    // One column of CSV is a trace, if its name is a header and its rows are states.
    let query = "SELECT '1:0:1:1:1:' || (2 * value) || ':' || (2 * value + 1) || ':1' || repeat(' ', 2000)
                 AS \"#Paraver (1):20000_ns:0:1:1(1:1)\" FROM range(10000)";
    sandbox.ok(&["sql", query, "--format", "csv", "-o", &trace]);
    sandbox.ok(&["ingest", &trace]);
    assert_eq!(sandbox.rows("SELECT count(*), max(end_ns) FROM bursts WHERE run = 'large'"), "10000,19999");
}

#[test]
#[ignore = "needs an S3 server"]
fn eight_concurrent_ingests_all_land_on_s3() {
    let bucket = Bucket::new();
    crate::lake::ingest_eight_at_once(&bucket.sandbox, &bucket.url);
}

#[test]
#[ignore = "needs an S3 server"]
fn a_wrong_key_and_a_missing_bucket_get_their_own_messages() {
    let Bucket { mut sandbox, url, .. } = Bucket::new();
    sandbox.refuses(&["info", "--lake", "s3://absent/lake"], "the bucket does not exist");
    sandbox.refuses(&["ingest", "s3://absent/t.prv"], "the bucket does not exist");
    sandbox.refuses(&["ingest", &format!("{url}/t.prv")], "no such file");
    sandbox.refuses(&["info", "--lake", &url, "--anonymous"], "access denied");
    sandbox.variables[2].1 = "not-the-secret".to_owned();
    assert!(!sandbox.refuses(&["info", "--lake", &url], "credentials were rejected").contains("not-the-secret"));
}

#[test]
#[ignore = "needs an S3 server"]
fn a_profile_gives_the_credentials() {
    let Bucket { mut sandbox, url, .. } = Bucket::new();
    sandbox.write(
        ".aws/credentials",
        format!("[hpc]\r\naws_access_key_id = {KEY}\r\naws_secret_access_key = {SECRET}\r\n"),
    );
    sandbox.variables.truncate(1);
    sandbox.variables.push(("AWS_PROFILE".to_owned(), "hpc".to_owned()));
    sandbox.ok(&["ingest", &sample(1), "--lake", &url]);
}

#[test]
fn the_endpoint_is_chosen_as_the_aws_tools_choose_it() {
    // Each endpoint is a path on one server, which refuses every request and names that path as its reason.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in server.incoming().map(Result::unwrap) {
            let body = format!("<Code>{}</Code>", request_line(&stream).split('/').nth(1).unwrap());
            write!(stream, "HTTP/1.1 400 No\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    let services = "[services  local]\ns3 =\n  endpoint_url = URL/services\nsts =\n  endpoint_url = URL/sts\n";
    let cases = [
        ("services = local\nendpoint_url = URL/profile", None, "services"),
        ("  services = local\r\n  endpoint_url = URL/profile", None, "services"),
        ("services = local", Some("AWS_ENDPOINT_URL"), "variable"),
        ("endpoint_url = URL/profile\nsqs =\n  endpoint_url = URL/sqs", None, "profile"),
        ("s3 =\n  max_queue_size = 9\nendpoint_url = URL/profile", None, "profile"),
        ("endpoint_url = URL/profile\ns3 =\n# a\n  ; b\n  endpoint_url = URL/nested", None, "nested"),
        ("s3 =\n\tendpoint_url = URL/nested", None, "nested"),
    ];
    for (profile, variable, chosen) in cases {
        let mut sandbox = Sandbox::new();
        sandbox.write(".aws/config", format!("[default]\n{profile}\n\n{services}").replace("URL", &url));
        sandbox.variables.extend(variable.map(|name| (name.to_owned(), format!("{url}/variable"))));
        // Whatever goes wrong, no request leaves this machine.
        sandbox.variables.push(("HTTPS_PROXY".to_owned(), "http://127.0.0.1:1".to_owned()));
        sandbox.refuses(&["info", "--anonymous", "--lake", "s3://test/lake"], &format!("the server answered {chosen}"));
        sandbox.write(".aws/config", format!("[default]\nservices = absent\nendpoint_url = {url}/profile"));
        if variable.is_none() {
            sandbox.refuses(&["info", "--anonymous", "--lake", "s3://test/lake"], "names [services absent]");
        }
    }
}

#[test]
fn missing_credentials_and_a_dead_endpoint_get_their_own_messages() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut sandbox = with_endpoint(&format!("http://{closed}"));
    sandbox.refuses(&["info", "--lake", "s3://test/lake"], "cannot reach the endpoint");
    sandbox.variables.truncate(1);
    sandbox.refuses(&["info", "--lake", "s3://test/lake"], "no S3 credentials");
}

#[test]
fn an_endpoint_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    with_endpoint(&format!("http://{}", silent.local_addr().unwrap()))
        .refuses(&["ingest", "s3://test/t.prv"], "does not answer");
}

/// Reads a request, and gives its first line.
pub fn request_line(stream: &TcpStream) -> String {
    let lines: Vec<String> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    lines.into_iter().next().unwrap_or_default()
}

#[test]
fn traces_come_from_http_and_the_lake_keeps_no_secret() {
    let (sandbox, server) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in server.incoming().map(Result::unwrap) {
            let request = request_line(&stream);
            let body = std::fs::read(project("tests/data") + request.split([' ', '?']).nth(1).unwrap_or_default());
            let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).unwrap();
            stream.write_all(if request.starts_with("GET") { &body } else { &[] }).unwrap();
        }
    });
    sandbox.ok(&["ingest", &format!("http://me:hunter2@{address}/run1.prv.gz?token=hunter2")]);
    sandbox.ok(&["ingest", &sample(1), "--lake", "disk"]);
    assert!(sandbox.tables("lake") == sandbox.tables("disk"));
    assert_eq!(sandbox.rows("SELECT source FROM runs"), format!("http://{address}/run1.prv.gz"));
    assert!(
        !sandbox
            .refuses(&["ingest", &format!("http://me:hunter2@{address}/absent.prv")], "no such file")
            .contains("hunter2")
    );
}
