"""Dropout with other sources of random numbers."""

from thalweg.nn._dropout import general_dropout, stateless_dropout

__all__ = ["general_dropout", "stateless_dropout"]
