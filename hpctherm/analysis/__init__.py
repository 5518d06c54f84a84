"""Estimates, errors and exact answers. Works on arrays, without MPI."""
