"""Implementations of the ports. They contain no policy."""
