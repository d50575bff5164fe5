"""From a YAML protocol and a box file to each trial's state machine.

`check.load_task` is the way in, and gives a `task.Task`. `reading` finds and merges the files,
`loading` makes a task of them with `expressions`, and `checks` looks for mistakes in the whole. In
a session, `trial_sequence` draws each trial's values and `compiling` makes its program.

Nothing here talks to a board or writes a file.
"""
