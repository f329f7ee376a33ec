"""Thalweg beside its peers, with answers checked. Run `python -m benchmarks` from the repository root."""
