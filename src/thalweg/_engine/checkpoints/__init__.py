"""Saves the values in a graph of trackable objects, and restores them."""
