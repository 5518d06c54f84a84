"""Replica-exchange Wang-Landau sampling."""
