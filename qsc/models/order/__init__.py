"""Order effects in the answers to two questions."""
