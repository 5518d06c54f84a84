"""General systems at fixed temperatures."""
