//! Ballista's scheduler and executor, with our tables, functions and stores.

use std::net::SocketAddr;
use std::sync::Arc;

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};

use super::{MESSAGE_BYTES, codec, execute_order, scheduler_address, stores};
use crate::engine::Engine;
use crate::runtime::{self, Settings};
use crate::{Error, Result};

/// An executor that has been silent for six of these is taken for dead, and its tasks go to others.
const HEARTBEAT_SECONDS: u64 = 5;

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

fn server_environment(settings: &Settings) -> datafusion::error::Result<Arc<RuntimeEnv>> {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(stores::Stores::new(settings))).build_arc()
}

fn server_state(config: SessionConfig, settings: &Settings) -> datafusion::error::Result<SessionState> {
    let state = SessionStateBuilder::new()
        .with_default_features()
        .with_config(config)
        .with_runtime_env(server_environment(settings)?);
    let engine = Engine::of(SessionContext::new_with_state(state.build()));
    let context = engine.with_functions().with_limited_texts(settings).context;
    context.register_udf(execute_order(settings));
    Ok(context.state())
}

fn serve(what: &str, server: impl Future<Output = ballista_core::error::Result<()>>) -> Result<()> {
    match runtime::run(async { server.await.map_err(|cause| Error::Cluster(format!("the {what} failed: {cause}"))) }) {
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
        grpc_server_max_decoding_message_size: MESSAGE_BYTES,
        grpc_server_max_encoding_message_size: MESSAGE_BYTES,
        grpc_client_max_message_size: MESSAGE_BYTES,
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
    let (scheduler_host, scheduler_port) = scheduler_address(settings)?;
    let settings = Settings { cluster: None, ..settings.clone() };
    let config = ExecutorProcessConfig {
        bind_host: options.listen.ip().to_string(),
        external_host: Some(own_host(options.listen, options.host.as_ref())?),
        port: options.listen.port(),
        grpc_port: options.listen.port().saturating_add(1),
        scheduler_host,
        scheduler_port,
        scheduler_connect_timeout_seconds: 30,
        vcores: settings.workers(crate::matching::WORKER_BYTES),
        memory_pool_size: Some(settings.memory_bytes() / 2),
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        grpc_max_decoding_message_size: MESSAGE_BYTES,
        grpc_max_encoding_message_size: MESSAGE_BYTES,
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
