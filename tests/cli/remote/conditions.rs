//! S3 stores that get `If-None-Match` wrong.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::with_endpoint;
use crate::prv::*;
use crate::sandbox::Sandbox;

/// From a key and whether it exists, the status with which a conditional write is refused, if it is.
type Rule = fn(&str, bool) -> Option<u16>;

/// Just enough of S3 for a first ingest.
struct Store {
    rule: Rule,
    objects: BTreeMap<String, Vec<u8>>,
    /// Every key that was ever written.
    written: Vec<String>,
}

impl Store {
    fn serve(&mut self, mut stream: TcpStream) {
        let mut reader = BufReader::new(&stream);
        let head: Vec<String> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        let words: Vec<&str> = head[0].split(' ').collect();
        let url = url::Url::parse(&format!("http://store{}", words[1])).unwrap();
        let key = url.path().trim_start_matches("/test/");
        let prefix = url.query_pairs().find(|(name, _)| name == "prefix");
        let (status, answer) = match (words[0], prefix) {
            ("GET", Some((_, prefix))) => (200, self.listing(&prefix).into()),
            ("GET" | "HEAD", _) => self.objects.get(key).map_or((404, Vec::new()), |content| (200, content.clone())),
            ("PUT", _) => (self.put(key, body, header("if-none-match").is_some()), Vec::new()),
            _ => (200, self.delete(&String::from_utf8(body).unwrap()).into()),
        };
        let length = answer.len();
        write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nETag: \"0\"\r\nConnection: close\r\n\r\n")
            .unwrap();
        stream.write_all(if words[0] == "HEAD" { &[] } else { &answer }).unwrap();
    }

    fn put(&mut self, key: &str, content: Vec<u8>, is_conditional: bool) -> u16 {
        if is_conditional && let Some(status) = (self.rule)(key, self.objects.contains_key(key)) {
            return status;
        }
        self.objects.insert(key.to_owned(), content);
        self.written.push(key.to_owned());
        200
    }

    fn listing(&self, prefix: &str) -> String {
        let entry = |key: &String| {
            format!(
                "<Contents><Key>{key}</Key><Size>0</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            )
        };
        let entries: String = self.objects.keys().filter(|key| key.starts_with(prefix)).map(entry).collect();
        format!("<ListBucketResult>{entries}</ListBucketResult>")
    }

    fn delete(&mut self, request: &str) -> String {
        let deleted = self.objects.extract_if(.., |key, _| request.contains(&format!("<Key>{key}</Key>")));
        let entries: String = deleted.map(|(key, _)| format!("<Deleted><Key>{key}</Key></Deleted>")).collect();
        format!("<DeleteResult>{entries}</DeleteResult>")
    }
}

fn with_store(rule: Rule) -> (Sandbox, Arc<Mutex<Store>>) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = with_endpoint(&format!("http://{}", server.local_addr().unwrap()));
    Prv::new(1, &["A"]).burst(0, &[5], SEND, 1).save(&sandbox, "x");
    let store = Arc::new(Mutex::new(Store { rule, objects: BTreeMap::new(), written: Vec::new() }));
    let served = store.clone();
    std::thread::spawn(move || server.incoming().for_each(|stream| served.lock().unwrap().serve(stream.unwrap())));
    (sandbox, store)
}

const INGEST: [&str; 4] = ["ingest", "x.prv", "--lake", "s3://test/lake"];

#[test]
fn a_store_without_conditional_writes_is_refused_before_the_work() {
    let cases: [(Rule, &str); 3] = [
        (|_, _| None, "ignores the condition"),
        (|_, _| Some(412), "refuses them even for a new name"),
        (|_, _| Some(400), "fails on them"),
    ];
    for (rule, fault) in cases {
        let (sandbox, store) = with_store(rule);
        sandbox.refuses(&INGEST, &format!("(If-None-Match), and this store {fault}"));
        let store = store.lock().unwrap();
        assert!(store.objects.is_empty() && store.written.iter().all(|key| !key.ends_with(".parquet")));
    }
}

#[test]
fn a_commit_that_is_always_refused_ends() {
    let (sandbox, _store) = with_store(|key, exists| (exists || key.contains("/manifests/")).then_some(412));
    sandbox.refuses(&INGEST, "keeps refusing one for a name that is free");
}
