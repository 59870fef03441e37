//! Shows the files that a manifest names to DataFusion as a table. No folder is listed.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, ScalarValue, Statistics};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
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
    /// The table's first column is in no file, and says which lake each is of.
    is_of_campaign: bool,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
struct Listed {
    /// In the lake's checked store.
    path: String,
    bytes: u64,
    /// So much of its end holds the footer. To read more would be to check columns that the query may not need.
    tail_bytes: Option<u64>,
    lake: Option<String>,
}

impl Files {
    pub fn new(lake: &Lake, TableFiles { schema, files }: &TableFiles) -> Self {
        Self::of(lake, schema, files.iter().map(|file| (None, lake, file)).collect(), false)
    }

    /// `schema` begins with the column of the lakes' names. `root` is their campaign.
    pub fn of_campaign(root: &Lake, schema: &Schema, files: Vec<(Option<&str>, &Lake, &DataFile)>) -> Self {
        Self::of(root, schema, files, true)
    }

    fn of(root: &Lake, schema: &Schema, files: Vec<(Option<&str>, &Lake, &DataFile)>, is_of_campaign: bool) -> Self {
        let listed = |&(name, lake, file): &(Option<&str>, &Lake, &DataFile)| Listed {
            path: lake.checked_path(file),
            bytes: file.bytes,
            tail_bytes: file.tail.as_ref().map(|tail| tail.bytes),
            lake: name.map(str::to_owned),
        };
        let listing = Listing {
            store: root.root.store_url(),
            files: files.iter().map(listed).collect(),
            rows: files.iter().map(|(.., file)| file.rows).sum(),
            is_of_campaign,
        };
        Self { listing, schema: as_queried(root, schema) }
    }
}

/// Views into a Parquet dictionary spare a copy of each site in each row, unless they must be sent elsewhere.
pub(crate) fn as_queried(lake: &Lake, schema: &Schema) -> SchemaRef {
    let as_view = |field: &Arc<Field>| match field.data_type() {
        DataType::Utf8 if lake.settings.cluster.is_none() => field.as_ref().clone().with_data_type(DataType::Utf8View),
        _ => field.as_ref().clone(),
    };
    Arc::new(Schema::new(schema.fields().iter().map(as_view).collect::<Vec<_>>()))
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
        let Listing { store, files, rows, is_of_campaign } = &self.listing;
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(datafusion::common::project_schema(&self.schema, projection)?)));
        }
        // DataFusion puts a column that is in no file last.
        let (of_lake, in_files) = self.schema.fields().split_at(usize::from(*is_of_campaign));
        let width = self.schema.fields().len();
        let wanted = projection.cloned().unwrap_or_else(|| (0..width).collect());
        let places = wanted.iter().map(|place| (place + in_files.len()) % width).collect();
        let in_files = Arc::new(Schema::new(in_files.to_vec()));
        // An inexact count steers joins, and still makes `count(*)` open the files and so notice a lost one.
        let schema = TableSchema::builder(in_files).with_table_partition_cols(of_lake.to_vec()).build();
        let statistics =
            Statistics::new_unknown(schema.table_schema()).with_num_rows(Precision::Inexact(*rows as usize));
        let source = ParquetSource::new(schema).with_table_parquet_options(state.table_options().parquet.clone());
        let located = |Listed { path, bytes, tail_bytes, lake }: &Listed| {
            let mut file = PartitionedFile::new("", *bytes);
            file.object_meta.location = object_store::path::Path::parse(path)?;
            file.metadata_size_hint = tail_bytes.map(|bytes| bytes as usize);
            for field in of_lake {
                file.partition_values.push(ScalarValue::Utf8(lake.clone()).cast_to(field.data_type())?);
            }
            Ok(file)
        };
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::parse(store)?, Arc::new(source))
            .with_file_group(FileGroup::new(files.iter().map(located).collect::<Result<_>>()?))
            .with_statistics(statistics)
            .with_projection_indices(Some(places))?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}
