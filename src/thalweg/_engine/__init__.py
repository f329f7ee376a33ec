"""The engine beneath the public names. docs/architecture.md describes its layers."""
