"""The HDF5 file, which is both checkpoint and result."""
