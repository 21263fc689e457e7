"""Helpers that the tests, the benchmark and the stress runs share."""
