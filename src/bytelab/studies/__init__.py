"""One folder per study.

Its `__init__` has the `TITLE` and its `PLACE` in the report, and `settings` its `Settings`. Then `plan` turns those
into specs, `analysis` records into tables and claims, and `figures` tables into plots. Each is imported on demand,
since planning must not pay for pandas or matplotlib.
"""
