"""The validated job, and reading it from TOML."""
