//! Runs queries and merges on Apache DataFusion Ballista. See `docs/cluster.md`.
//!
//! Ballista does all the scheduling. This module tells it about our tables, functions and stores.

mod codec;
mod stores;

use std::net::SocketAddr;
use std::sync::Arc;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::MemTable;
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::engine::{Engine, Sheet, module};
use crate::{Error, Result, Settings, runtime};

/// An executor that has been silent for six of these is taken for dead, and its tasks go to others.
const HEARTBEAT_SECONDS: u64 = 5;
/// How many partitions a query is spread over, unless the client has more threads.
const PARTITIONS: usize = 8;

/// Where a scheduler listens.
#[derive(clap::Args, Clone, Debug)]
#[non_exhaustive]
pub struct SchedulerOptions {
    /// The address to listen on. Ballista has no authentication, so mind who can reach it
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50050")]
    pub listen: SocketAddr,
    /// The name by which executors reach this machine [default: the IP of --listen]
    #[arg(long, value_name = "HOST")]
    pub host: Option<String>,
}

impl Default for SchedulerOptions {
    fn default() -> Self {
        Self { listen: ([127, 0, 0, 1], 50050).into(), host: None }
    }
}

/// Where an executor listens. [`Settings::cluster`] names its scheduler.
#[derive(clap::Args, Clone, Debug)]
#[non_exhaustive]
pub struct ExecutorOptions {
    /// The address to listen on; the next port is used too. Ballista has no authentication, so mind who can reach it
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50051")]
    pub listen: SocketAddr,
    /// The name by which others reach this machine [default: the IP of --listen]
    #[arg(long, value_name = "HOST")]
    pub host: Option<String>,
}

impl Default for ExecutorOptions {
    fn default() -> Self {
        Self { listen: ([127, 0, 0, 1], 50051).into(), host: None }
    }
}

fn own_host(listen: SocketAddr, host: Option<&String>) -> Result<String> {
    let unreachable =
        || Error::Usage(format!("nobody can connect to {}; say with --host what this machine is called", listen.ip()));
    host.cloned().or_else(|| (!listen.ip().is_unspecified()).then(|| listen.ip().to_string())).ok_or_else(unreachable)
}

fn scheduler_address(url: &str) -> Result<(String, u16)> {
    let parsed = url::Url::parse(&if url.contains("://") { url.to_owned() } else { format!("df://{url}") }).ok();
    let address = parsed.and_then(|url| Some((url.host_str()?.to_owned(), url.port().unwrap_or(50050))));
    address.ok_or_else(|| Error::Usage("--cluster must be an address such as df://host:50050".to_owned()))
}

fn server_environment(settings: &Settings) -> datafusion::error::Result<Arc<RuntimeEnv>> {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(stores::Stores::new(settings))).build_arc()
}

fn server_state(config: SessionConfig, settings: &Settings) -> datafusion::error::Result<SessionState> {
    let state = SessionStateBuilder::new()
        .with_default_features()
        .with_config(config)
        .with_runtime_env(server_environment(settings)?);
    let context = Engine::of(SessionContext::new_with_state(state.build())).with_functions().context;
    context.register_udf(match_share(settings));
    Ok(context.state())
}

fn serve(what: &str, server: impl Future<Output = ballista_core::error::Result<()>>) -> Result<()> {
    match runtime::run(async { server.await.map_err(|cause| Error::Refused(format!("the {what} failed: {cause}"))) }) {
        Err(Error::Interrupted) => Ok(()),
        other => other,
    }
}

/// Runs a Ballista scheduler until it is interrupted.
pub fn scheduler(settings: &Settings, options: &SchedulerOptions) -> Result<()> {
    let settings = Settings { cluster: None, ..settings.clone() };
    let config = SchedulerConfig {
        bind_host: options.listen.ip().to_string(),
        bind_port: options.listen.port(),
        external_host: own_host(options.listen, options.host.as_ref())?,
        executor_timeout_seconds: 6 * HEARTBEAT_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        no_executors_grace_period_seconds: 6 * HEARTBEAT_SECONDS,
        override_logical_codec: Some(Arc::new(codec::Codec::default())),
        override_session_builder: Some(Arc::new(move |config| server_state(config, &settings))),
        ..SchedulerConfig::default()
    };
    serve("scheduler", async {
        let cluster = BallistaCluster::new_from_config(&config).await?;
        ballista_scheduler::scheduler_process::start_server(cluster, options.listen, Arc::new(config)).await
    })
}

/// Runs a Ballista executor until it is interrupted. It uses its own credentials for S3.
pub fn executor(settings: &Settings, options: &ExecutorOptions) -> Result<()> {
    let (scheduler_host, scheduler_port) = scheduler_address(settings.cluster.as_deref().unwrap_or("127.0.0.1"))?;
    let settings = Settings { cluster: None, ..settings.clone() };
    let config = ExecutorProcessConfig {
        bind_host: options.listen.ip().to_string(),
        external_host: Some(own_host(options.listen, options.host.as_ref())?),
        port: options.listen.port(),
        grpc_port: options.listen.port().saturating_add(1),
        scheduler_host,
        scheduler_port,
        scheduler_connect_timeout_seconds: 30,
        vcores: settings.workers(crate::merge::WORKER_BYTES),
        memory_pool_size: Some(settings.memory_bytes() / 2),
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        override_function_registry: Some(Arc::new(BallistaFunctionRegistry::from(&server_state(
            SessionConfig::new(),
            &settings,
        )?))),
        override_logical_codec: Some(Arc::new(codec::Codec::default())),
        override_runtime_producer: Some(Arc::new(move |_| server_environment(&settings))),
        ..ExecutorProcessConfig::default()
    };
    serve("executor", start_executor_process(Arc::new(config)))
}

/// A session whose queries run on the cluster at `url`.
pub(crate) fn connect(url: &str, settings: &Settings) -> Result<SessionContext> {
    let (host, port) = scheduler_address(url)?;
    let knock = tokio::net::TcpStream::connect((host.trim_matches(['[', ']']), port));
    let answer = runtime::block_on(async { tokio::time::timeout(std::time::Duration::from_secs(10), knock).await });
    if let Err(cause) = answer.unwrap_or_else(|silence| Err(silence.into())) {
        return Err(Error::Refused(format!(
            "no scheduler answers at {host}:{port} ({cause}); start one with `burstlake scheduler`"
        )));
    }
    // Ballista 55's adaptive planner never finishes an outer join with an empty side.
    let config = SessionConfig::new_with_ballista()
        .with_ballista_adaptive_query_planner(false)
        .with_information_schema(true)
        .with_target_partitions(settings.thread_count().max(PARTITIONS))
        .with_ballista_logical_extension_codec(Arc::new(codec::Codec::default()));
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    runtime::run(SessionContext::remote_with_state(&format!("df://{host}:{port}"), state))
}

/// `match_share(order)`: matches the share of a merge that the file `order` describes, and returns the receipt.
fn match_share(settings: &Settings) -> ScalarUDF {
    let settings = settings.clone();
    let call = move |arguments: &[ColumnarValue]| {
        let orders = ColumnarValue::values_to_arrays(arguments)?;
        let orders: Vec<&str> = orders.iter().flat_map(|orders| orders.as_string::<i32>().iter().flatten()).collect();
        // The work blocks, which it may not do on one of the executor's async threads.
        let receipts = runtime::parallel_map(1, &orders, |order| crate::merge::shares::carry_out(order, &settings));
        let receipts = receipts.map_err(|cause| DataFusionError::Execution(cause.to_string()))?;
        Ok(ColumnarValue::Array(Arc::new(StringArray::from(receipts))))
    };
    create_udf("match_share", vec![DataType::Utf8], DataType::Utf8, Volatility::Volatile, Arc::new(call))
}

/// Has the cluster carry out each order, and returns the receipts in the same order.
pub(crate) fn match_shares(settings: &Settings, orders: &[String]) -> Result<Vec<String>> {
    let engine = Engine::new(settings)?;
    engine.context.register_udf(match_share(settings));
    let partition = |order: &String| {
        Ok(vec![RecordBatch::try_from_iter([("file", Arc::new(StringArray::from(vec![order.as_str()])) as ArrayRef)])?])
    };
    let partitions = orders.iter().map(partition).collect::<Result<Vec<_>>>()?;
    engine.context.register_table("orders", Arc::new(MemTable::try_new(partitions[0][0].schema(), partitions)?))?;
    let failed = |cause| match cause {
        Error::Query(cause) | Error::Data(cause) => {
            Error::Refused(format!("the merge failed on the cluster, and the lake is unchanged: {cause}"))
        }
        other => other,
    };
    let done = engine.collect(&module!("cluster/shares")).map_err(failed)?;
    let mut receipts: std::collections::HashMap<_, _> =
        done.texts("file")?.into_iter().zip(done.texts("receipt")?).collect();
    let receipt = |order: &String| receipts.remove(&Some(order.clone())).flatten();
    orders
        .iter()
        .map(receipt)
        .collect::<Option<_>>()
        .ok_or_else(|| Error::Refused("the cluster lost a part of the merge".to_owned()))
}
