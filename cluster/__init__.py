"""Ray: the actors, the driver that feeds them, and job submission."""
