"""Turns Python functions into graphs, and calls them."""
