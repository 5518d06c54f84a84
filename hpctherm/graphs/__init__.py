"""Who is coupled to whom, and how strongly."""
