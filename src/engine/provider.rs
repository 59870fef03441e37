//! Shows the files that a manifest names to DataFusion as a table. No folder is listed.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, Statistics};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;

use crate::lake::{DataFile, Lake, TableFiles};

#[derive(Debug)]
pub(crate) struct Files {
    pub listing: Listing,
    pub schema: SchemaRef,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Listing {
    store: String,
    files: Vec<Listed>,
    rows: u64,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
struct Listed {
    /// In the lake's checked store.
    path: String,
    bytes: u64,
    /// So much of its end holds the footer. To read more would be to check columns that the query may not need.
    tail_bytes: Option<u64>,
}

impl Files {
    pub fn new(lake: &Lake, TableFiles { schema, files }: &TableFiles) -> Self {
        // Views into a Parquet dictionary spare a copy of each site in each row, unless they must be sent elsewhere.
        let as_view = |field: &Arc<Field>| match field.data_type() {
            DataType::Utf8 if lake.settings.cluster.is_none() => {
                field.as_ref().clone().with_data_type(DataType::Utf8View)
            }
            _ => field.as_ref().clone(),
        };
        let listed = |file: &DataFile| Listed {
            path: lake.checked_path(file),
            bytes: file.bytes,
            tail_bytes: file.tail.as_ref().map(|tail| tail.bytes),
        };
        let listing = Listing {
            store: lake.root.store_url(),
            files: files.iter().map(listed).collect(),
            rows: files.iter().map(|file| file.rows).sum(),
        };
        Self { listing, schema: Arc::new(Schema::new(schema.fields().iter().map(as_view).collect::<Vec<_>>())) }
    }
}

#[async_trait]
impl TableProvider for Files {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Listing { store, files, rows } = &self.listing;
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(datafusion::common::project_schema(&self.schema, projection)?)));
        }
        let source =
            ParquetSource::new(self.schema.clone()).with_table_parquet_options(state.table_options().parquet.clone());
        // An inexact count steers joins, and still makes `count(*)` open the files and so notice a lost one.
        let statistics = Statistics::new_unknown(&self.schema).with_num_rows(Precision::Inexact(*rows as usize));
        let located = |Listed { path, bytes, tail_bytes }: &Listed| {
            let mut file = PartitionedFile::new("", *bytes);
            file.object_meta.location = object_store::path::Path::parse(path)?;
            file.metadata_size_hint = tail_bytes.map(|bytes| bytes as usize);
            Ok(file)
        };
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::parse(store)?, Arc::new(source))
            .with_file_group(FileGroup::new(files.iter().map(located).collect::<Result<_>>()?))
            .with_statistics(statistics)
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}
