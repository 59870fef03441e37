//! A table of a campaign that has columns, and as yet no rows.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::{Result, internal_err};
use datafusion::datasource::{DefaultTableSource, TableType, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan};
use datafusion::physical_plan::ExecutionPlan;

use super::Source;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Placeholder {
    pub source: Source,
    pub schema: SchemaRef,
}

impl Placeholder {
    pub fn new(source: Source, schema: &Schema, extra: Option<&str>) -> Self {
        let extra = extra.map(|name| Arc::new(Field::new(name, DataType::Int32, true)));
        Self { source, schema: Arc::new(Schema::new(schema.fields().iter().cloned().chain(extra).collect::<Vec<_>>())) }
    }

    /// The one that this step reads, if it does.
    pub fn scanned_by(step: &LogicalPlan) -> Option<(&TableScan, &Self)> {
        let LogicalPlan::TableScan(scan) = step else { return None };
        let source: &dyn Any = scan.source.as_ref();
        let provider: &dyn Any = source.downcast_ref::<DefaultTableSource>()?.table_provider.as_ref();
        Some((scan, provider.downcast_ref()?))
    }

    /// The same scan of a table with these columns. Without one, the result does not depend on its rows.
    pub fn replaced(&self, scan: &TableScan, table: Option<Arc<dyn TableProvider>>) -> Result<LogicalPlan> {
        let table = match table {
            Some(table) => table,
            None => Arc::new(MemTable::try_new(self.schema.clone(), vec![Vec::new()])?),
        };
        LogicalPlanBuilder::scan(scan.table_name.clone(), provider_as_source(table), scan.projection.clone())?.build()
    }
}

#[async_trait]
impl TableProvider for Placeholder {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        if matches!(self.source, Source::View(_)) { TableType::View } else { TableType::Base }
    }

    /// So the filters come to its scans, and stay above them too.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        internal_err!("the lakes of {} have not been chosen", self.source.name())
    }
}
