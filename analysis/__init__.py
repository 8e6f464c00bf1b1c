"""DuckDB views over a run folder, and what is drawn from them."""
