"""A session's journal: its records, writing and reading them, and all that is derived from them.

`records` and `header` say what can be in it, and `migrations` how older formats become that.
`file` writes and reads it. `trials` assembles trials and water for every reader, `edits` says
which parameters were in force, `summary` how a session stands, and `tables` writes the CSV files.
"""
