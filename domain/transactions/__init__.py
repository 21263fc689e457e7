"""Changes files atomically: change sets, locks, the commit protocol, its journal and the undo history."""
