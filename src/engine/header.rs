//! Reads the columns that the header of a file in `sql/` promises, so that debug builds can hold the file to them.

use datafusion::common::DFSchema;

/// The promised columns that `result` lacks.
pub(super) fn missing_columns<'a>(sql: &'a str, result: &DFSchema) -> Vec<&'a str> {
    let mut columns = promised_columns(sql);
    columns.retain(|column| !result.has_column_with_unqualified_name(column));
    columns
}

/// The columns are the names that begin the line with `Result:`, or one of the indented lines below it.
fn promised_columns(sql: &str) -> Vec<&str> {
    let mut lines = sql.lines().skip_while(|line| !line.starts_with("-- Result: "));
    let summary = lines.next().and_then(|line| line.strip_prefix("-- Result: "));
    let details = lines.map_while(|line| line.strip_prefix("--   "));
    summary.into_iter().chain(details).flat_map(listed_names).collect()
}

fn listed_names(line: &str) -> impl Iterator<Item = &str> {
    let list = line.split_once("  ").map_or(line, |(list, _description)| list);
    let items = list.split(", ").flat_map(|item| item.split(" and "));
    items.map(|item| item.trim_matches(['`', '.'])).take_while(|item| is_name(item))
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::{DataType, Field, Schema};

    use super::*;

    #[test]
    fn a_promised_column_that_the_result_lacks_is_found() {
        let sql = "-- Result: rank and `seq`, for each burst, sorted.\n--   low, high  the bounds, both\n--\n--   other  text";
        let fields = ["rank", "low"].map(|name| Field::new(name, DataType::Int64, true));
        let result = DFSchema::try_from(Schema::new(fields.to_vec())).unwrap();
        assert_eq!(missing_columns(sql, &result), ["seq", "high"]);
    }
}
