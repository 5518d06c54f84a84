"""System files as a user would write them. Jobs name copies of these."""
