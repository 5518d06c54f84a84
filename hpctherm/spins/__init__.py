"""What sits on a graph."""
