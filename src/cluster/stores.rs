//! Opens a store when a plan first names it, with the server's own credentials. None travel with a query.
//! As on the client, all that is read from it is checked.

use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use object_store::ObjectStore;
use url::Url;

use crate::lake::CheckedStore;
use crate::runtime::Settings;
use crate::store::Location;

#[derive(Debug)]
pub(super) struct Stores {
    known: DefaultObjectStoreRegistry,
    settings: Settings,
}

impl Stores {
    pub fn new(settings: &Settings) -> Self {
        Self { known: DefaultObjectStoreRegistry::new(), settings: settings.clone() }
    }
}

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.known.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let open = |root: &str| {
            Location::parse(root, &self.settings).map_err(|cause| DataFusionError::Execution(cause.to_string()))
        };
        if url.scheme() == "file" {
            return Ok(CheckedStore::around(&open("/")?));
        }
        if url.scheme() == "s3" && self.known.get_store(url).is_err() {
            let bucket = open(&format!("s3://{}", url.host_str().unwrap_or_default()))?;
            self.known.register_store(url, CheckedStore::around(&bucket));
        }
        self.known.get_store(url)
    }
}
