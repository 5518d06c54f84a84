"""Any system that a Python file describes: the user's contract, and the walk on it."""
