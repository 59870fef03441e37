//! What a table's declaration says, and the Arrow schema that follows from it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::{DataFile, RunCounter, Table};
pub(super) use crate::model::counters::column_stem;

/// All that is known of a stored table. `tables.rs` has one for each.
pub(crate) struct Declaration {
    pub name: &'static str,
    pub owner: Owner,
    /// What each row stands for.
    pub row: &'static str,
    pub columns: &'static [Column],
    /// If the table has a column for each counter: the columns that follow those.
    pub after_counters: Option<&'static [Column]>,
}

/// The part of the manifest that lists a table's files, and with which they go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    /// It restates the manifest, and every commit writes it anew.
    Catalog,
    Run,
    Merge,
}

pub(crate) struct Column {
    pub name: &'static str,
    pub data_type: DataType,
    pub is_nullable: bool,
    pub meaning: &'static str,
}

pub(super) const fn required(name: &'static str, data_type: DataType, meaning: &'static str) -> Column {
    Column { name, data_type, is_nullable: false, meaning }
}

/// A column that is added to a released table must be optional, because older files lack it.
pub(super) const fn optional(name: &'static str, data_type: DataType, meaning: &'static str) -> Column {
    Column { name, data_type, is_nullable: true, meaning }
}

impl Declaration {
    /// All but the counters.
    pub fn fixed_columns(&self) -> impl Iterator<Item = &'static Column> {
        self.columns.iter().chain(self.after_counters.unwrap_or_default())
    }
}

impl Table {
    pub fn name(self) -> &'static str {
        self.declaration().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|table| table.name() == name)
    }

    pub fn comes_from_merge(self) -> bool {
        self.declaration().owner == Owner::Merge
    }

    pub fn has_fixed_column(self, name: &str) -> bool {
        self.declaration().fixed_columns().any(|fixed| fixed.name == name)
    }

    /// The counter's column here. One that is called like a fixed column of this table alone, such as `depth`, gives way.
    pub fn counter_column(self, counter: &RunCounter) -> String {
        // No counter's own column ends in an underscore after a letter.
        let suffix = if self.has_fixed_column(&counter.column) { "_" } else { "" };
        format!("{}{suffix}", counter.column)
    }

    /// The table's columns, with these counters if it takes any.
    pub fn schema<'a>(self, counters: impl IntoIterator<Item = &'a RunCounter>) -> SchemaRef {
        let declaration = self.declaration();
        let field = |column: &Column| Field::new(column.name, column.data_type.clone(), column.is_nullable);
        let mut fields: Vec<Field> = declaration.columns.iter().map(field).collect();
        if let Some(last_columns) = declaration.after_counters {
            for counter in counters {
                fields.push(Field::new(self.counter_column(counter), counter.data_type(), true));
            }
            fields.extend(last_columns.iter().map(field));
        }
        Arc::new(Schema::new(fields))
    }
}

/// Some files of a table, and the columns to read them with. One that a file lacks reads as NULL.
#[derive(Clone)]
pub(crate) struct TableFiles {
    pub schema: SchemaRef,
    pub files: Vec<DataFile>,
}

impl TableFiles {
    pub fn column_names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }
}

/// The column for a counter's name, if no other counter has it.
pub(crate) fn column_name(counter: &str) -> String {
    let column = column_stem(counter);
    let is_taken = Table::Merged.has_fixed_column(&column) || RESERVED.contains(&column.as_str());
    if is_taken || !column.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format!("counter_{column}")
    } else {
        column
    }
}

/// Columns that training sets add.
const RESERVED: [&str; 3] = ["lake", "target", "weight"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counter_columns_need_no_quotes_and_hide_no_other_column() {
        let names = ["RESOURCE_STALLS:LOAD", "imc1::CAS:cpu=0", "Total cycles (all)", "Rank", "4K", "\"; --"];
        let columns =
            ["resource_stalls_load", "imc1_cas_cpu_0", "total_cycles_all", "counter_rank", "counter_4k", "counter_"];
        assert_eq!(names.map(column_name), columns);
    }
}
