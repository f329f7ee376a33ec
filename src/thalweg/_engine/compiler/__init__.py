"""Passes over the primitive graph. They know no raw op and no target."""
