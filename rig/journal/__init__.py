"""A session's journal: its records, writing and reading them, and all that is derived from them."""
