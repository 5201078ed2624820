"""Tasks, splitters, and the table of predictions."""
