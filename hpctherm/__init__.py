"""Parallel tempering and Wang-Landau sampling under MPI."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that the command line answers before numba has loaded.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
