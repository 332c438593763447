"""One vocabulary builder per file, named as configs name it.

A file defines `build(text, size)`, and may set these to literals: `METHOD` (its own, else least-tokens), `MIN_SIZE`,
`NEEDS_ENTROPIES`, `MAY_FALL_SHORT` (of the size asked for) and `REVISION`.
"""
