"""Making scenario files: from a template, a decision table, a flowchart or prose."""
