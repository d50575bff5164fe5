"""A task's states as a picture."""
