//! How much of the bursts' signatures is compared.

use crate::engine::Query;

/// The parts of a signature, beyond the calls' names, that two runs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Detail {
    pub sites: bool,
    pub peers: bool,
    pub sizes: bool,
}

impl Detail {
    pub const ALL: Self = Self { sites: true, peers: true, sizes: true };

    pub fn bind(self, query: Query) -> Query {
        query
            .bind("sites", i64::from(self.sites))
            .bind("peers", i64::from(self.peers))
            .bind("sizes", i64::from(self.sizes))
    }
}
