"""One colony on many computers, each of which works from its own database.

`exchange` passes facts to and from the PostgreSQL `server`. `intake` stores those that `vetting`
passes, `shared_files` keeps the colony's YAML files in step, and `presence` says what runs here.
`membership` joins and leaves, and `clashes` settles two animals with one id. Nothing that a session
needs imports the server: what was heard is read from `rig.lab.records.colony_state`.
"""
