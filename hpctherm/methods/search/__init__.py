"""Searching for a ground state."""
