"""Moves for general systems. Each is one file: its proposal, the reverse density, a controller and its recipe."""
