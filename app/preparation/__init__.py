"""From a sweep file, and the run that it may continue, to the setup of a session."""
