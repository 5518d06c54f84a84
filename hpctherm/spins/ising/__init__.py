"""Ising spins, held as bits."""
