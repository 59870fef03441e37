//! Creates an object on S3 only if it is absent. A commit rests on that, and not every store has it.

use std::time::Duration;

use bytes::Bytes;
use object_store::Error::{AlreadyExists, NotFound};
use object_store::{ObjectStoreExt, PutMode};

use super::Location;
use crate::{Error, Result};

/// Between the attempts. S3 also refuses while another request for the name is under way, which may yet fail.
const PAUSES_MS: [u64; 5] = [50, 150, 400, 1000, 2000];

impl Location {
    /// Fails with `AlreadyExists` if the object is there, or if the store keeps saying so.
    pub async fn create(&self, content: Bytes) -> object_store::Result<()> {
        let attempt = || self.store.put_opts(&self.path, content.clone().into(), PutMode::Create.into());
        for pause_ms in PAUSES_MS {
            match attempt().await {
                Err(AlreadyExists { .. }) if matches!(self.store.head(&self.path).await, Err(NotFound { .. })) => {
                    tokio::time::sleep(Duration::from_millis(pause_ms)).await;
                }
                outcome => return outcome.map(drop),
            }
        }
        attempt().await.map(drop)
    }

    /// Creates this new object twice, and says what is wrong with the store unless just the first time succeeds.
    pub fn fault_of_create(&self) -> Result<Option<String>> {
        let is_accepted = || {
            self.call(async {
                match self.create(Bytes::new()).await {
                    Err(AlreadyExists { .. }) => Ok(false),
                    outcome => outcome.map(|()| true),
                }
            })
        };
        let fault = || {
            // A request that was sent again is refused if the first got through.
            if !is_accepted()? && self.head()?.is_none() {
                return Ok(Some("refuses them even for a new name".to_owned()));
            }
            Ok(is_accepted()?.then(|| "ignores the condition, so two writers would break the lake".to_owned()))
        };
        match fault() {
            Err(Error::File { cause, .. }) => Ok(Some(format!("fails on them ({cause})"))),
            outcome => outcome,
        }
    }
}
