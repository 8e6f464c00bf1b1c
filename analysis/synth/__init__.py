"""Training data from a run: what is confirmed, without repeats, balanced, and split by case."""
