"""From the sums of a ladder to its estimates, their errors and its checks."""
