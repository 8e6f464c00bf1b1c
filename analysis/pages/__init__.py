"""The pages of a run, as one file (`report`) or from a local server (`viewer`)."""
