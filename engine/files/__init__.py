"""Reading the files that users bring: text, YAML, tables and workbooks."""
