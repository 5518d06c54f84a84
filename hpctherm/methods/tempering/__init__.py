"""Parallel tempering over temperature and coupling scale."""
