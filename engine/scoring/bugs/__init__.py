"""Finding the distinct faults in a run's replies: grading each one, and merging what is wrong with them."""
