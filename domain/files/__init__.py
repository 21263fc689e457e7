"""Reading, resolving and walking through the filesystem port. Nothing here takes a lock."""
