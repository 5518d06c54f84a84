"""Built-in systems. Each is a file on the same contract as a user's own."""
