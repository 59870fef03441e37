//! Runs queries and merges on Apache DataFusion Ballista. See `docs/cluster.md`.
//!
//! Ballista does all the scheduling. This module tells it about our tables, functions and stores.

mod codec;
mod servers;
mod stores;

use std::collections::HashMap;
use std::sync::Arc;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::MemTable;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use datafusion::prelude::{SessionConfig, SessionContext};

pub use self::servers::{ExecutorOptions, SchedulerOptions, executor, scheduler};
use crate::columnar::{BatchExt, names};
use crate::engine::{Engine, module};
use crate::lake::{Cluster, Lake};
use crate::matching::orders;
use crate::runtime::{self, Settings};
use crate::{Error, Result};

/// What a lake is handed, to work on the scheduler that its settings name.
pub(crate) const BALLISTA: Cluster = Cluster { connect, execute: execute_orders, most_view_mib: 32 };

/// What one plan or task may take, with the rows of all the views that the client has computed for it.
const MESSAGE_BYTES: u32 = 256 << 20;

/// How many partitions a query is spread over, unless the client has more threads.
const PARTITIONS: usize = 8;

fn scheduler_address(settings: &Settings) -> Result<(String, u16)> {
    let url = settings.cluster.as_deref().unwrap_or("127.0.0.1");
    let parsed = url::Url::parse(&if url.contains("://") { url.to_owned() } else { format!("df://{url}") }).ok();
    let address = parsed.and_then(|url| Some((url.host_str()?.to_owned(), url.port().unwrap_or(50050))));
    address.ok_or_else(|| Error::Usage("--cluster must be an address such as df://host:50050".to_owned()))
}

fn connect(settings: &Settings) -> Result<SessionContext> {
    let (host, port) = scheduler_address(settings)?;
    let knock = tokio::net::TcpStream::connect((host.trim_matches(['[', ']']), port));
    let answer = runtime::block_on(async { tokio::time::timeout(std::time::Duration::from_secs(10), knock).await });
    if let Err(cause) = answer.unwrap_or_else(|silence| Err(silence.into())) {
        return Err(Error::Cluster(format!(
            "no scheduler answers at {host}:{port} ({cause}); start one with `burstlake scheduler`"
        )));
    }
    // Ballista 55's adaptive planner never finishes an outer join with an empty side.
    let config = SessionConfig::new_with_ballista()
        .with_ballista_adaptive_query_planner(false)
        .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize)
        .with_information_schema(true)
        .with_target_partitions(settings.thread_count().max(PARTITIONS))
        .with_ballista_logical_extension_codec(Arc::new(codec::Codec::default()));
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    runtime::run(SessionContext::remote_with_state(&format!("df://{host}:{port}"), state))
}

/// `execute_order(order)`: matches the part of a merge that the file `order` describes, and returns the receipt.
fn execute_order(settings: &Settings) -> ScalarUDF {
    let settings = settings.clone();
    let call = move |arguments: &[ColumnarValue]| {
        let files = ColumnarValue::values_to_arrays(arguments)?;
        let files = files.iter().flat_map(|files| files.as_string::<i32>().iter().flatten());
        // The work blocks, which it may not do on one of the executor's async threads.
        let receipts: Result<Vec<String>> =
            runtime::on_own_thread(|| files.map(|file| orders::execute(file, &settings)).collect());
        let receipts = receipts.map_err(|cause| DataFusionError::Execution(cause.to_string()))?;
        Ok(ColumnarValue::Array(Arc::new(StringArray::from(receipts))))
    };
    create_udf("execute_order", vec![DataType::Utf8], DataType::Utf8, Volatility::Volatile, Arc::new(call))
}

fn execute_orders(lake: &Lake, orders: &[String]) -> Result<Vec<String>> {
    let engine = Engine::scaled_out(lake)?;
    engine.context.register_udf(execute_order(&lake.settings));
    let partition = |order: &String| Ok(vec![RecordBatch::try_from_iter([("file", names(&[order]))])?]);
    let partitions = orders.iter().map(partition).collect::<Result<Vec<_>>>()?;
    engine.context.register_table("orders", Arc::new(MemTable::try_new(partitions[0][0].schema(), partitions)?))?;
    let failed = |cause| match cause {
        Error::Query(cause) | Error::Data(cause) => {
            Error::Cluster(format!("the merge failed on the cluster, and the lake is unchanged: {cause}"))
        }
        other => other,
    };
    let done = engine.collect(&module!("cluster/orders")).map_err(failed)?;
    let mut receipts: HashMap<_, _> = done.texts("file")?.into_iter().zip(done.texts("receipt")?).collect();
    let receipt = |order: &String| receipts.remove(&Some(order.clone())).flatten();
    orders
        .iter()
        .map(receipt)
        .collect::<Option<_>>()
        .ok_or_else(|| Error::Cluster("the cluster lost a part of the merge".to_owned()))
}
