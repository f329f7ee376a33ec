"""Reverse-mode differentiation over raw ops."""
