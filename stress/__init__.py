"""Commands for long stress runs on a real disk. Their logic is in `tests.support`; the tests run it at small sizes."""
