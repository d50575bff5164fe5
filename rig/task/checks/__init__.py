"""Mistakes that need a whole task to be seen, and whether a task fits a board."""
