//! Gives up a request whose server has gone silent, and sends it again. Only silence counts, so a transfer that moves
//! may take any time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{FutureExt, TryStreamExt};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
    ReqwestConnector,
};
use tokio::sync::{Notify, OnceCell};
use tokio::time::timeout;

use super::Kind;
use super::remote::CONNECT_WAIT;
use crate::runtime::lock;

const SECOND: Duration = Duration::from_millis(if cfg!(test) { 50 } else { 1000 });
/// How long the server may be silent, in each attempt.
const WAIT_SECONDS: [u32; 3] = [15, 20, 30];
/// An S3 endpoint that has never answered is likelier dead than busy, and the user should hear so soon. A web server may be
/// fetching its file from elsewhere.
const FIRST_WAIT_SECONDS: [u32; 2] = [4, 9];
/// A command that has failed still cleans up. For this long, a server that was given up gets one short attempt.
const DISTRUST_SECONDS: u32 = 60;
const SHORT_WAIT_SECONDS: [u32; 1] = [3];
/// An upload shows that it moves each time that it has sent so much.
const PIECE_BYTES: usize = 16 << 10;
/// A server may say nothing while it copies a file, and is taken to be at least this fast.
const COPIED_BYTES_PER_SECOND: u64 = 16 << 20;

/// The servers that have answered, by their hosts and ports.
static ANSWERED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
/// When each server was given up.
static GIVEN_UP: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

tokio::task_local! {
    /// How long the server may work on this task's request before its silence counts.
    static WORK: Duration;
}

/// How long to wait in each attempt.
pub(super) fn waits() -> [Duration; WAIT_SECONDS.len()] {
    WAIT_SECONDS.map(|seconds| seconds * SECOND)
}

/// Runs a request that has the server copy so many bytes.
pub(super) async fn while_copying<T>(bytes: u64, request: impl Future<Output = T>) -> T {
    WORK.scope(Duration::from_secs(bytes / COPIED_BYTES_PER_SECOND), request).await
}

#[derive(Debug, thiserror::Error)]
#[error("the server does not answer, or stops halfway (each attempt timed out)")]
pub(super) struct Silence;

impl From<Silence> for HttpError {
    fn from(silence: Silence) -> Self {
        // `object_store` does not retry this kind once more.
        Self::new(HttpErrorKind::Unknown, silence)
    }
}

#[derive(Debug)]
pub(super) struct Connector(pub Kind);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Patient { client, uploader: OnceCell::new(), kind: self.0 }))
    }
}

#[derive(Debug)]
struct Patient {
    client: HttpClient,
    /// The client of `object_store` does not show whether an upload moves.
    uploader: OnceCell<reqwest::Client>,
    kind: Kind,
}

#[async_trait::async_trait]
impl HttpService for Patient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let server = format!("{}:{}", request.uri().host().unwrap_or_default(), request.uri().port_u16().unwrap_or(0));
        let is_distrusted = lock(&GIVEN_UP).get(&server).is_some_and(|when| when.elapsed() < DISTRUST_SECONDS * SECOND);
        let is_first_contact = self.kind == Kind::S3 && request.body().is_empty() && !lock(&ANSWERED).contains(&server);
        let wait_seconds: &[u32] = match (is_distrusted, is_first_contact) {
            (true, _) => &SHORT_WAIT_SECONDS,
            (_, true) => &FIRST_WAIT_SECONDS,
            _ => &WAIT_SECONDS,
        };
        for &seconds in wait_seconds {
            if let Some(response) = self.attempt(request.clone(), seconds * SECOND).await? {
                lock(&ANSWERED).insert(server);
                return Ok(response);
            }
        }
        if !is_distrusted {
            lock(&GIVEN_UP).insert(server, Instant::now());
        }
        Err(Silence.into())
    }
}

impl Patient {
    /// `None` if the server was silent for too long.
    async fn attempt(&self, request: HttpRequest, wait: Duration) -> Result<Option<HttpResponse>, HttpError> {
        let Some(mut response) = self.send(request, wait).await? else { return Ok(None) };
        // This body may be a whole trace, so its `Download` watches over it.
        if self.kind == Kind::Http && response.status().is_success() {
            // Two files that differ can have one weak tag, so nobody may resume by it.
            if response.headers().get("etag").is_some_and(|tag| tag.as_bytes().starts_with(b"W/")) {
                response.headers_mut().remove("etag");
            }
            return Ok(Some(response));
        }
        // S3 is read in ranges. Each comes whole from one answer, and so from one version of its file.
        let (head, body) = response.into_parts();
        let mut pieces = body.bytes_stream();
        let mut content = Vec::new();
        loop {
            match timeout(wait, pieces.try_next()).await {
                Ok(Ok(Some(piece))) => content.extend_from_slice(&piece),
                Ok(Ok(None)) => return Ok(Some(HttpResponse::from_parts(head, content.into()))),
                Ok(Err(cause)) => return Err(HttpError::new(HttpErrorKind::Interrupted, cause)),
                Err(_) => return Ok(None),
            }
        }
    }

    /// Goes as far as the headers of the answer.
    async fn send(&self, request: HttpRequest, wait: Duration) -> Result<Option<HttpResponse>, HttpError> {
        let progress = Arc::new(Notify::new());
        let mut answer = if request.body().content_length() > PIECE_BYTES {
            self.upload(request, progress.clone()).boxed()
        } else {
            self.client.execute(request).boxed()
        };
        let wait = wait + WORK.try_get().unwrap_or_default();
        loop {
            tokio::select! {
                biased;
                response = &mut answer => return response.map(Some),
                () = progress.notified() => {}
                () = tokio::time::sleep(wait) => return Ok(None),
            }
        }
    }

    /// Tells `progress` each time that the connection takes a piece.
    async fn upload(&self, request: HttpRequest, progress: Arc<Notify>) -> Result<HttpResponse, HttpError> {
        let failed = |cause: reqwest::Error| HttpError::new(HttpErrorKind::Request, cause.without_url());
        let connect = async || reqwest::Client::builder().connect_timeout(CONNECT_WAIT).http1_only().build();
        let uploader = self.uploader.get_or_try_init(connect).await.map_err(failed)?;

        let (head, body) = request.into_parts();
        let parts: Vec<Bytes> = HttpResponseBody::new(body).bytes_stream().try_collect().await?;
        let pieces: Vec<Bytes> = parts.iter().flat_map(pieces_of).collect();
        let reported = pieces.into_iter().map(move |piece| {
            progress.notify_one();
            Ok::<_, HttpError>(piece)
        });
        let body = reqwest::Body::wrap_stream(futures::stream::iter(reported));
        let request = uploader.request(head.method, head.uri.to_string()).headers(head.headers).body(body);
        let answer = request.send().await.map_err(failed)?;

        let (status, headers) = (answer.status(), answer.headers().clone());
        let mut response = HttpResponse::new(answer.bytes().await.map_err(failed)?.into());
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }
}

fn pieces_of(part: &Bytes) -> Vec<Bytes> {
    part.chunks(PIECE_BYTES).map(|piece| part.slice_ref(piece)).collect()
}
