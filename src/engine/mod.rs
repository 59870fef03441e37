//! The DataFusion session: its settings, our functions, and the lake's tables.

mod batches;
mod errors;
mod functions;
mod header;
mod held;
mod joins;
mod kept;
mod module;
mod nesting;
mod overflow;
mod pool;
mod provider;
mod redefinitions;
mod rewrite;
mod spill_files;
mod texts;
mod workspace;

use std::sync::Arc;

pub(crate) use batches::Batches;
use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
pub(crate) use errors::if_it_fits;
pub(crate) use functions::{RIGHT_SHARE, hash_rows, is_right};
pub(crate) use module::{Query, listed, module, quoted, ratio};
pub(crate) use nesting::check_nesting;
pub(crate) use provider::{Files, as_queried};
pub(crate) use workspace::Workspace;

use crate::Result;
use crate::lake::{CheckedStore, Lake, Snapshot, TableFiles};
use crate::runtime::{self, Settings};

pub(crate) struct Engine {
    pub context: SessionContext,
    /// A table that is kept goes to a temporary file beyond this size.
    table_bytes: usize,
    is_on_cluster: bool,
}

/// What each partition of a query needs.
const PARTITION_BYTES: u64 = 48 << 20;
/// A table that is kept may take one of so many parts of the pool, and the footers of files likewise.
const TABLE_PARTS: usize = 32;
/// A sort merges so many files at once. It would otherwise take all of the pool for that.
const MERGED_FILES: usize = 8;
/// A partition's share of the pool holds at least so many batches, so that a sort can merge its files.
const BATCHES_PER_PARTITION: usize = 128;
const MIN_BATCH_ROWS: usize = 64;
/// On average, since a text takes 16.
const VALUE_BYTES: usize = 10;

fn local_session(settings: &Settings) -> Result<Engine> {
    let pool = pool::Pool::shared(settings);
    let table_bytes = pool.size_bytes / TABLE_PARTS;
    let disk = DiskManagerBuilder::default().with_temp_file_factory(Arc::new(spill_files::UnnamedFiles));
    let runtime = RuntimeEnvBuilder::new()
        .with_disk_manager_builder(disk)
        .with_memory_pool(pool)
        .with_max_spill_merge_fan_in(MERGED_FILES)
        .with_metadata_cache_limit(table_bytes);
    let config = SessionConfig::new()
        .with_target_partitions(settings.workers(PARTITION_BYTES))
        .with_information_schema(true)
        // The pool leaves that room itself.
        .with_sort_spill_reservation_bytes(0)
        // A repartition that has two spill files open can hang (apache/datafusion#24883), so each batch closes its file.
        .set_usize("datafusion.execution.max_spill_file_size_bytes", 1);
    let state = SessionStateBuilder::new_with_default_features()
        .with_config(config)
        .with_runtime_env(runtime.build_arc()?)
        .with_physical_optimizer_rule(Arc::new(held::HeldInputs));
    Ok(Engine { table_bytes, ..Engine::of(state.build().into()) })
}

impl Engine {
    /// A session that spreads each query over all threads, and spills or fails before it passes the memory limit.
    /// It never uses a cluster: an analysis takes many steps, each of whose results would travel there and back.
    pub fn new(lake: &Lake) -> Result<Self> {
        Ok(local_session(&lake.settings)?.guarded(&lake.settings))
    }

    /// A session on the lake's cluster. Without one, it is like [`Self::new`].
    pub fn scaled_out(lake: &Lake) -> Result<Self> {
        let Some(cluster) = lake.cluster else { return Self::new(lake) };
        let engine = Self { is_on_cluster: true, ..Self::of((cluster.connect)(&lake.settings)?) };
        Ok(engine.guarded(&lake.settings))
    }

    /// Makes an error of an integer that overflows, and of a text that outgrows the memory.
    fn guarded(self, settings: &Settings) -> Self {
        overflow::forbid(&self.context);
        texts::limit(&self.context, settings.memory_bytes());
        redefinitions::keep_apart(&self.context);
        self
    }

    /// A session that was set up elsewhere.
    pub fn of(context: SessionContext) -> Self {
        Self { context, table_bytes: usize::MAX, is_on_cluster: false }
    }

    /// Adds the functions that only the files in `sql/` use. Users do not get them, so they are free to change.
    pub fn with_functions(self) -> Self {
        functions::register(&self.context);
        overflow::register(&self.context);
        redefinitions::register(&self.context);
        texts::register(&self.context);
        self
    }

    /// For a server, which gets plans that were made elsewhere.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub fn with_limited_texts(self, settings: &Settings) -> Self {
        texts::limit_by_name(&self.context, settings);
        self
    }

    /// Makes each join hold its left side and stream its right. After a first join, DataFusion's guess of which side is
    /// smaller is often wrong, and it then holds all bursts in memory. A cluster plans its own joins.
    pub fn with_small_sides_left(self) -> Self {
        if self.is_on_cluster {
            return self;
        }
        let state = self.context.state_ref();
        let mut state = state.write();
        let optimizer = &mut state.config_mut().options_mut().optimizer;
        optimizer.join_reordering = false;
        optimizer.repartition_joins = false;
        drop(state);
        self
    }

    /// Makes rows in memory the table `name`.
    pub fn register_batch(&self, name: &str, rows: &RecordBatch) -> Result<()> {
        self.replace(name, Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows.clone()]])?))
    }

    pub fn replace(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<()> {
        self.context.deregister_table(name)?;
        self.context.register_table(name, table)?;
        Ok(())
    }

    /// A session with the stored tables of a lake.
    pub fn over(snapshot: &Snapshot) -> Result<Self> {
        Self::new(&snapshot.lake)?.with_tables(snapshot)
    }

    /// The same, on the lake's cluster if it has one.
    pub fn scaled_out_over(snapshot: &Snapshot) -> Result<Self> {
        Self::scaled_out(&snapshot.lake)?.with_tables(snapshot)
    }

    fn with_tables(self, snapshot: &Snapshot) -> Result<Self> {
        let manifest = &snapshot.manifest;
        for table in manifest.tables() {
            self.attach(table.name(), &snapshot.lake, &manifest.table(table))?;
        }
        Ok(self)
    }

    /// Makes files of a lake the table `name`, in place of any other of that name.
    pub fn attach(&self, name: &str, lake: &Lake, table: &TableFiles) -> Result<()> {
        self.prepare_for(lake, table.schema.fields().len())?;
        self.replace(name, Arc::new(provider::Files::new(lake, table)))
    }

    /// Readies it to read so many columns from the store that a lake is in.
    pub fn prepare_for(&self, lake: &Lake, columns: usize) -> Result<()> {
        let store = ObjectStoreUrl::parse(lake.root.store_url())?;
        self.context.register_object_store(store.as_ref(), CheckedStore::around(&lake.root));
        self.fit_batches(columns);
        Ok(())
    }

    /// Shortens the batches, if those of so many columns would be too large for the pool.
    fn fit_batches(&self, columns: usize) {
        let MemoryLimit::Finite(pool_bytes) = self.context.runtime_env().memory_pool.memory_limit() else { return };
        let state = self.context.state_ref();
        let mut state = state.write();
        let config = state.config_mut();
        let batch_bytes = pool_bytes / config.target_partitions() / BATCHES_PER_PARTITION;
        let rows = (batch_bytes / VALUE_BYTES / columns.max(1)).max(MIN_BATCH_ROWS);
        *config = config.clone().with_batch_size(rows.min(config.batch_size()));
    }

    /// Takes memory from the pool for work outside a query, until the result is dropped.
    pub fn reserve(&self, bytes: u64) -> Result<MemoryReservation> {
        let reservation = MemoryConsumer::new("an analysis").register(&self.context.runtime_env().memory_pool);
        reservation.try_grow(bytes as usize)?;
        Ok(reservation)
    }

    pub fn plan(&self, query: &Query) -> Result<DataFrame> {
        let sql = query.text();
        let frame = runtime::run(self.context.sql(&sql))?;
        debug_assert_eq!(header::missing_columns(&sql, frame.schema()), [""; 0], "a header is wrong:\n{sql}");
        Ok(if query.parameters.is_empty() { frame } else { frame.with_param_values(query.parameters.clone())? })
    }

    /// Makes a query the view `name`.
    pub fn define(&self, name: &str, query: DataFrame) -> Result<()> {
        self.replace(name, query.into_view())
    }

    pub fn stream(&self, query: &Query) -> Result<Batches> {
        Batches::of(self.plan(query)?)
    }

    /// The whole result, which must be small enough for memory.
    pub fn collect(&self, query: &Query) -> Result<RecordBatch> {
        self.stream(query)?.concatenated()
    }
}
