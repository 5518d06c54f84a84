"""Vectors, compiling and random streams. There is no physics here."""
