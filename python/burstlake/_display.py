"""Shows results as tables in a notebook. Text from traces and labels is escaped."""

import sys
from collections.abc import Mapping

import pyarrow

SHOWN_ROWS = 60


def table_html(table: pyarrow.Table) -> str:
    # As objects, whole numbers beside a NULL keep their digits.
    frame = table.slice(0, SHOWN_ROWS).to_pandas(integer_object_nulls=True)
    shown = "" if table.num_rows <= SHOWN_ROWS else f"<p>The first {SHOWN_ROWS} of {table.num_rows:,} rows.</p>"
    return frame.to_html(index=False, escape=True) + shown


def facts_html(facts: Mapping[str, object]) -> str:
    return table_html(pyarrow.table({"figure": list(facts), "value": [str(value) for value in facts.values()]}))


def show_tables_in_notebooks() -> None:
    """A `pyarrow.Table` has no HTML of its own. One that the user has given it stays."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return
    formatter = shell.display_formatter.formatters["text/html"]
    if pyarrow.Table not in formatter:
        formatter.for_type(pyarrow.Table, table_html)
