"""Ising spins as Wang-Landau walkers."""
