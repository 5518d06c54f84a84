"""Instance files."""
