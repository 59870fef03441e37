//! The DataFusion session: its settings, our functions, and the lake's tables.

mod errors;
mod functions;
mod header;
mod module;
mod nesting;
mod overflow;
mod padding;
mod plans;
mod provider;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext, col};
pub(crate) use errors::if_it_fits;
pub(crate) use functions::{RIGHT_SHARE, hash_rows, is_right};
use futures::TryStreamExt;
pub(crate) use module::{Query, listed, module, quoted, ratio};
pub(crate) use nesting::check_nesting;
#[cfg(feature = "cluster")]
pub(crate) use provider::Files;

use crate::Result;
use crate::lake::{Lake, Snapshot, TableFiles};
use crate::runtime::{self, Settings};

pub(crate) struct Engine {
    pub context: SessionContext,
    /// A workspace has only the tables that it holds, and no views, so its plans fit any other workspace.
    is_workspace: bool,
}

/// The memory that the process needs beside its queries.
const RESERVED_BYTES: u64 = 96 << 20;
/// What each partition of a query needs.
const PARTITION_BYTES: u64 = 48 << 20;
/// More than any unit of a merge has.
const WORKSPACE_BATCH_ROWS: usize = 1 << 22;

fn local_session(settings: &Settings) -> Result<SessionContext> {
    let memory_bytes = settings.memory_bytes();
    let for_queries = memory_bytes.saturating_sub(RESERVED_BYTES).max(memory_bytes / 4);
    // DataFusion accounts only for what its operators keep, and one that spills holds more than twice that.
    let pool = FairSpillPool::new(for_queries as usize / 3);
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(pool)).build_arc()?;
    let config = SessionConfig::new().with_target_partitions(settings.workers(PARTITION_BYTES));
    Ok(SessionContext::new_with_config_rt(config.with_information_schema(true), runtime))
}

impl Engine {
    /// A session that spreads each query over all threads, and spills or fails before it passes the memory limit.
    /// If the lake was handed a cluster, its queries run there. An integer that overflows is an error.
    pub fn new(lake: &Lake) -> Result<Self> {
        let context = match lake.cluster {
            Some(cluster) => (cluster.connect)(&lake.settings)?,
            None => local_session(&lake.settings)?,
        };
        overflow::forbid(&context);
        padding::limit(&context, lake.settings.memory_bytes());
        Ok(Self::of(context))
    }

    /// A session that was set up elsewhere.
    pub fn of(context: SessionContext) -> Self {
        Self { context, is_workspace: false }
    }

    /// Adds the functions that only the files in `sql/` use. Users do not get them, so they are free to change.
    pub fn with_functions(self) -> Self {
        functions::register(&self.context);
        overflow::register(&self.context);
        self
    }

    /// Makes each join hold its left side and stream its right. After a first join, DataFusion's guess of which side is
    /// smaller is often wrong, and it then holds all bursts in memory. A cluster plans its own joins.
    pub fn with_small_sides_left(self, lake: &Lake) -> Self {
        if lake.cluster.is_some() {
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

    /// A session for one worker's tables in memory, which runs each query on the calling thread in one batch.
    pub fn workspace() -> Self {
        let mut config = SessionConfig::new().with_target_partitions(1).with_batch_size(WORKSPACE_BATCH_ROWS);
        config.options_mut().optimizer.max_passes = 1;
        config.options_mut().optimizer.enable_dynamic_filter_pushdown = false;
        config.options_mut().optimizer.enable_join_dynamic_filter_pushdown = false;
        Self { context: SessionContext::new_with_config(config), is_workspace: true }.with_functions()
    }

    /// Makes rows in memory the table `name`. If its first column is `id`, they must be in that order.
    pub fn register_batch(&self, name: &str, rows: &RecordBatch) -> Result<()> {
        let mut table = MemTable::try_new(rows.schema(), vec![vec![rows.clone()]])?;
        if rows.schema_ref().fields().first().is_some_and(|field| field.name() == "id") {
            table = table.with_sort_order(vec![vec![col("id").sort(true, false)]]);
        }
        self.replace(name, Arc::new(table))
    }

    /// Lets go of every table, and so of the rows that it holds.
    pub fn release(&self) -> Result<()> {
        let tables = self.context.catalog("datafusion").and_then(|catalog| catalog.schema("public"));
        for name in tables.iter().flat_map(|tables| tables.table_names()) {
            self.context.deregister_table(name)?;
        }
        Ok(())
    }

    fn replace(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<()> {
        self.context.deregister_table(name)?;
        self.context.register_table(name, table)?;
        Ok(())
    }

    /// A session with the stored tables of a lake.
    pub fn over(snapshot: &Snapshot) -> Result<Self> {
        let engine = Self::new(&snapshot.lake)?;
        let manifest = &snapshot.manifest;
        for table in manifest.tables() {
            engine.attach(table.name(), &snapshot.lake, &manifest.table(table))?;
        }
        Ok(engine)
    }

    /// Makes files of a lake the table `name`, in place of any other of that name.
    pub fn attach(&self, name: &str, lake: &Lake, table: &TableFiles) -> Result<()> {
        let store = ObjectStoreUrl::parse(lake.root.store_url())?;
        self.context.register_object_store(store.as_ref(), lake.root.store.clone());
        self.replace(name, Arc::new(provider::Files::new(lake, table)))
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
        if !self.is_workspace {
            return Batches::of(self.plan(query)?);
        }
        let state = self.context.state();
        let table = |name: &str| runtime::block_on(self.context.table_provider(name)).ok().map(provider_as_source);
        let plan = match plans::recall(query, table)? {
            Some(plan) => plan,
            None => plans::keep(query, self.plan(query)?.logical_plan(), &state)?,
        };
        let stream = async {
            let plan = state.query_planner().create_physical_plan(&plan, &state).await?;
            execute_stream(plan, state.task_ctx())
        };
        runtime::run(stream).map(Batches)
    }

    /// The whole result, which must be small enough for memory.
    pub fn collect(&self, query: &Query) -> Result<RecordBatch> {
        self.stream(query)?.concatenated()
    }
}

/// The result of a query, as it is computed.
pub(crate) struct Batches(SendableRecordBatchStream);

impl Batches {
    pub fn of(frame: DataFrame) -> Result<Self> {
        runtime::run(frame.execute_stream()).map(Self)
    }

    pub fn concatenated(self) -> Result<RecordBatch> {
        Ok(concat_batches(&self.schema(), &self.collect::<Result<Vec<_>>>()?)?)
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        runtime::run(self.0.try_next()).transpose()
    }
}
