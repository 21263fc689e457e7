"""Patches: two parsers that produce the same model, one hunk locator and one planner."""
