"""One reader for each kind of session file. `rig.load` chooses among them."""
