//! Tests that fail each call to the store in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::*;

use super::MergeOptions;
use crate::lake::Lake;

#[derive(Debug)]
struct Faulty {
    inner: Arc<dyn ObjectStore>,
    /// The call that takes this to 0 fails.
    calls_left: Arc<AtomicI64>,
    /// The call is carried out, and only its answer is lost.
    loses_answer: bool,
}

impl Faulty {
    async fn call<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        if self.calls_left.fetch_sub(1, Ordering::SeqCst) != 1 {
            return call.await;
        }
        if self.loses_answer {
            call.await?;
        }
        Err(Error::Generic { store: "faulty", source: "injected fault".into() })
    }
}

impl std::fmt::Display for Faulty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("faulty")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.call(self.inner.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.call(self.inner.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.call(self.inner.get_opts(path, options)).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = Arc::new(Self { inner: self.inner.clone(), calls_left: self.calls_left.clone(), ..*self });
        let delete = move |path: Path| {
            let this = this.clone();
            async move { this.call(this.inner.delete(&path)).await.map(|()| path) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call(self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call(self.inner.copy_opts(from, to, options)).await
    }
}

fn fail_each_call(loses_answer: bool) {
    let folder = tempfile::tempdir().unwrap();
    let options = |name: &str, counter: u32| {
        let (trace, mut options) = (folder.path().join(name), MergeOptions::default());
        let records = format!("1:0:1:1:1:0:9:1\n2:0:1:1:1:9:50000001:1:{counter}:5\n");
        std::fs::write(&trace, format!("#Paraver (1):9_ns:0:1:1(1:1)\n{records}")).unwrap();
        options.ingest.traces.push(trace.display().to_string());
        options
    };
    let (first, second, old) = (options("x.prv", 42000001), options("y.prv", 42000002), folder.path().join("old"));
    Lake::open(old.to_str().unwrap(), &Default::default()).unwrap().merge(&first).unwrap();
    for fault in 1.. {
        let path = folder.path().join(fault.to_string());
        assert!(std::process::Command::new("cp").arg("-R").args([&old, &path]).status().unwrap().success());
        let lake = Lake::open(path.to_str().unwrap(), &Default::default()).unwrap();
        let (mut faulty, calls_left) = (lake.clone(), Arc::new(AtomicI64::new(fault)));
        faulty.root.store =
            Arc::new(Faulty { inner: lake.root.store.clone(), calls_left: calls_left.clone(), loses_answer });
        let outcome = faulty.merge(&second);
        lake.read(|snapshot| lake.check(snapshot.manifest.all_files())).unwrap();
        let manifest = lake.snapshot().unwrap().manifest;
        assert_eq!(
            (manifest.runs.len(), manifest.staleness()),
            (if outcome.is_ok() { 2 } else { 1 }, None),
            "fault {fault}"
        );
        if let Err(error) = outcome {
            assert!(error.to_string().contains("injected fault"), "fault {fault}: {error}");
        }
        if calls_left.load(Ordering::SeqCst) > 0 {
            assert!(fault > 40, "a merge makes many more calls than {fault}");
            break;
        }
    }
}

#[test]
fn a_failed_call_leaves_the_old_state_or_the_new() {
    fail_each_call(false);
}

#[test]
fn a_lost_answer_leaves_the_old_state_or_the_new() {
    fail_each_call(true);
}
