"""One measure per file. It defines `measure(model)`, which returns a number or a dict of them, as a user's does.

One of ours may also take its options; `files`, those of a task; `text`, the part of a corpus's test split that runs
are scored on; and `training`, that corpus's training split.
"""
