"""General systems as Wang-Landau walkers."""
