"""Compiled code. Kernels allocate nothing: they work in arrays that their callers own."""
