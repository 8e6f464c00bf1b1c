"""The run folder: records, Parquet parts and the manifest."""
