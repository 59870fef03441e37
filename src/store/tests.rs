//! Servers on loopback that stall, crawl, and change their file. The waits are short in these tests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;

use super::patience::waits;
use super::*;

const SIZE: usize = 100_000;
const SILENT: &str = "does not answer, or stops halfway";

struct Request {
    stream: BufReader<TcpStream>,
    /// In lower case.
    head: String,
    /// How many came before it, other than HEAD.
    number: usize,
}

impl Request {
    fn number_after(&self, header: &str) -> Option<usize> {
        self.head.split_once(header)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    fn send(&mut self, bytes: &[u8]) {
        // The client may have given up.
        let _ = self.stream.get_mut().write_all(bytes);
    }

    fn answer(&mut self, status: u16, length: usize, headers: &str) {
        let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n{headers}\r\n");
        self.send(head.as_bytes());
    }

    /// Answers from where a range begins, and gives that place.
    fn answer_range(&mut self, tag: &str) -> usize {
        let start = self.number_after("range: bytes=");
        let range = start.map(|start| format!("Content-Range: bytes {start}-{}/{SIZE}\r\n", SIZE - 1));
        let status = if start.is_some() { 206 } else { 200 };
        self.answer(status, SIZE - start.unwrap_or(0), &format!("ETag: {tag}\r\n{}", range.unwrap_or_default()));
        start.unwrap_or(0)
    }

    fn stall(&self) {
        sleep(10 * waits()[2]);
    }

    /// The first request gets half of the file.
    fn send_or_stall(&mut self, content: &[u8]) {
        if self.number == 0 {
            self.send(&content[..SIZE / 2]);
            self.stall();
        }
        self.send(content);
    }
}

fn content(version: usize) -> Vec<u8> {
    (0..SIZE).map(|place| (place % 251 + version) as u8).collect()
}

/// The kernel may let them grow to tens of megabytes. While a slow server empties those, its client sees nothing move.
fn keep_buffers_small(server: &TcpListener) {
    let bytes: libc::c_int = 128 << 10;
    let (value, length) = (std::ptr::from_ref(&bytes).cast(), size_of_val(&bytes) as libc::socklen_t);
    // SAFETY: the call only reads `bytes`.
    assert_eq!(unsafe { libc::setsockopt(server.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVBUF, value, length) }, 0);
}

/// A file of [`SIZE`] bytes. `respond` gets every request but HEAD.
fn served(kind: Kind, respond: impl Fn(&mut Request) + Send + Sync + 'static) -> Location {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    keep_buffers_small(&server);
    let url = format!("http://{}", server.local_addr().unwrap());
    let count = AtomicUsize::new(0);
    let serve = Arc::new(move |stream: TcpStream| {
        let mut stream = BufReader::new(stream);
        let lines: Vec<String> = (&mut stream).lines().map_while(|line| line.ok().filter(|l| !l.is_empty())).collect();
        let mut request = Request { stream, head: lines.join("\n").to_lowercase(), number: 0 };
        if request.head.starts_with("head") {
            if request.head.contains("/cold") {
                sleep(waits()[0] * 2 / 3);
            }
            return request.answer(200, SIZE, "ETag: \"0\"\r\n");
        }
        request.number = count.fetch_add(1, Ordering::SeqCst);
        respond(&mut request);
    });
    std::thread::spawn(move || {
        for stream in server.incoming() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(stream.unwrap()));
        }
    });
    let file = remote::http(&format!("{url}/file")).unwrap();
    if kind == Kind::Http {
        return file;
    }
    let builder = AmazonS3Builder::new().with_bucket_name("b").with_endpoint(url).with_skip_signature(true);
    let builder = builder.with_access_key_id("a").with_secret_access_key("b");
    Location { store: Arc::new(remote::with_patience(builder).build().unwrap()), kind, ..file }
}

fn download(file: &Location) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    file.open()?.0.read_to_end(&mut content)?;
    Ok(content)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let failure = outcome.err().map(|failure| failure.to_string());
    assert!(failure.as_ref().is_some_and(|text| text.contains(words)), "{failure:?}");
}

#[test]
fn a_server_that_always_stalls_is_given_up_after_three_attempts() {
    let stalls = |kind, sends_half: bool| {
        let attempts = Arc::new(AtomicUsize::new(0));
        let counted = attempts.clone();
        let file = served(kind, move |request| {
            counted.fetch_add(1, Ordering::SeqCst);
            if sends_half {
                let start = request.answer_range("\"0\"");
                request.send(&content(0)[start..start + (SIZE - start) / 2]);
            }
            request.stall();
        });
        assert_fails(download(&file), SILENT);
        assert_eq!(attempts.load(Ordering::SeqCst), 3, "{kind:?}, {sends_half}");
    };
    std::thread::scope(|scope| {
        for (kind, sends_half) in [(Kind::Http, false), (Kind::Http, true), (Kind::S3, false), (Kind::S3, true)] {
            scope.spawn(move || stalls(kind, sends_half));
        }
    });
}

#[test]
fn a_download_goes_on_after_a_stall() {
    for kind in [Kind::Http, Kind::S3] {
        let with_ranges = served(kind, |request| {
            let start = request.answer_range("\"0\"");
            request.send_or_stall(&content(0)[start..]);
        });
        assert!(download(&with_ranges).unwrap() == content(0));
    }
    for headers in ["", "ETag: \"0\"\r\n"] {
        let without_ranges = served(Kind::Http, move |request| {
            request.answer(200, SIZE, headers);
            request.send_or_stall(&content(0));
        });
        assert!(download(&without_ranges).unwrap() == content(0));
    }
}

#[test]
fn a_web_server_may_take_long_over_its_first_answer() {
    let server = served(Kind::Http, |_| {});
    assert!(server.parent().child("cold").head().unwrap().is_some());
}

#[test]
fn two_versions_of_a_file_are_never_spliced() {
    let own_tag: fn(usize) -> String = |version| format!("\"{version}\"");
    for (kind, tag) in [(Kind::Http, own_tag), (Kind::S3, own_tag), (Kind::Http, |_| "W/\"0\"".to_owned())] {
        let file = served(kind, move |request| {
            let start = request.answer_range(&tag(request.number));
            request.send_or_stall(&content(request.number)[start..]);
        });
        assert_fails(download(&file), "it changed while it was being read");
    }
}

#[test]
fn a_slow_download_that_moves_has_no_time_limit() {
    const STEPS: usize = 40;
    let crawls = |kind| {
        let file = served(kind, |request| {
            let start = request.answer_range("\"0\"");
            // It takes twice the longest wait, and cannot be resumed.
            for piece in content(0)[start..].chunks(SIZE / STEPS).filter(|_| start == 0) {
                sleep(2 * waits()[2] / STEPS as u32);
                request.send(piece);
            }
        });
        assert!(download(&file).unwrap() == content(0));
    };
    std::thread::scope(|scope| [Kind::Http, Kind::S3].map(|kind| drop(scope.spawn(move || crawls(kind)))));
}

/// More than the buffers of a connection hold.
const UPLOAD_BYTES: usize = 48 << 20;

fn upload(respond: impl Fn(&mut Request) + Send + Sync + 'static) -> Result<()> {
    served(Kind::S3, respond).write(vec![7; UPLOAD_BYTES])
}

fn accept_upload(request: &mut Request, pause: Duration) {
    let mut piece = vec![0; 1 << 20];
    for _ in 0..request.number_after("content-length: ").unwrap() / piece.len() {
        request.stream.read_exact(&mut piece).unwrap();
        sleep(pause);
    }
    request.answer(200, 0, "ETag: \"0\"\r\n");
}

#[test]
fn an_upload_that_stalls_is_sent_again_and_then_given_up() {
    upload(|request| if request.number == 0 { request.stall() } else { accept_upload(request, Duration::ZERO) })
        .unwrap();
    assert_fails(upload(|request| request.stall()), SILENT);
}

#[test]
fn a_slow_upload_that_moves_has_no_time_limit() {
    // It takes twice the longest wait.
    upload(|request| accept_upload(request, waits()[2] / 24)).unwrap();
}
