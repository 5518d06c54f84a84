"""The run loop, the ranks and the clock."""
