"""Moves for general systems. Each gives its proposal, the reverse density and a controller."""
