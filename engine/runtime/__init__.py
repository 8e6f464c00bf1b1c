"""Running the work: the coordinator with its limits and budget, and the worker."""
