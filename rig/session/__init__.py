"""Running a session: the trial loop, stop rules, commands and resuming.

`phases.py` tells how a session runs, and `core.py` runs it, with no I/O and no clock. Its parts
are `source.py` (trials to send), `trial.py` (trials on the board), `rules.py` (when to end) and
`requests.py` (pauses and free drops). It begins from a `setup.py`, new or from `resume.py`.
`loop.py` joins it to a link, a journal and subscribers, and `runner.py` gives that a folder.
`commands.py` has what it can be told, and `control.py` carries that from other processes.
"""
