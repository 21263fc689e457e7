"""The benchmark. `docs/benchmarks.md` describes its method and lists its results."""
