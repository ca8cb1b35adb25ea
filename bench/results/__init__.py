"""The run folder, rankings, tables, figures and the report."""
