"""Status, export, dead letters and reindexing."""
