"""Stores of replicas: they hold configurations, and lay them out for the kernels."""
