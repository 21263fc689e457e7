"""Text algorithms. They take bytes and return bytes, and do no I/O."""
