"""One measure per file. It defines `measure(model)`, which returns a number or a dict of them, as a user's does.

One of ours may also take its options, and `text`: the part of a corpus's test split that runs are scored on.
"""
