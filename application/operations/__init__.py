"""For each tool: its signature, its description, its reply type, and the mapping from a domain record to that."""
