"""Tools mode: the calls that a case demands, their simulated results, the controller, and the score."""
