"""Ising spins at fixed temperatures."""
