"""From the state of the windows to results and checks."""
