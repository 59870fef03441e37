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

use crate::lake::{DataFile, Lake};

#[derive(Debug)]
pub(super) struct Files {
    store: ObjectStoreUrl,
    schema: SchemaRef,
    files: Vec<PartitionedFile>,
    rows: u64,
}

impl Files {
    pub fn new(lake: &Lake, store: ObjectStoreUrl, schema: &Schema, files: &[DataFile]) -> Self {
        // Views into a Parquet dictionary spare a copy of each site in each row.
        let as_view = |field: &Arc<Field>| match field.data_type() {
            DataType::Utf8 => field.as_ref().clone().with_data_type(DataType::Utf8View),
            _ => field.as_ref().clone(),
        };
        let located = |file: &DataFile| {
            let mut located = PartitionedFile::new("", file.bytes);
            located.object_meta.location = lake.root.child(&file.path).path;
            located
        };
        Self {
            store,
            schema: Arc::new(Schema::new(schema.fields().iter().map(as_view).collect::<Vec<_>>())),
            files: files.iter().map(located).collect(),
            rows: files.iter().map(|file| file.rows).sum(),
        }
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
        if self.files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(datafusion::common::project_schema(&self.schema, projection)?)));
        }
        let source =
            ParquetSource::new(self.schema.clone()).with_table_parquet_options(state.table_options().parquet.clone());
        // An inexact count steers joins, and still makes `count(*)` open the files and so notice a lost one.
        let statistics = Statistics::new_unknown(&self.schema).with_num_rows(Precision::Inexact(self.rows as usize));
        let config = FileScanConfigBuilder::new(self.store.clone(), Arc::new(source))
            .with_file_group(FileGroup::new(self.files.clone()))
            .with_statistics(statistics)
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}
