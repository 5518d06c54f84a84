"""Slots, exchange and state: what a method and a store ask of each other."""
