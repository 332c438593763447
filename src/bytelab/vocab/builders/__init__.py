"""One vocabulary builder per file, named as configs name it.

A file defines `build(text, size)`. It may set these, to literals:

METHOD           its own inference method, if not least-tokens
MIN_SIZE         the least size, if above 256
MAY_FALL_SHORT   it may give fewer tokens than it is asked for
NEEDS_ENTROPIES  it reads `text.surprisals`
NEEDS_PARALLEL   it reads `text.languages`
UNSPACED_BYTES   how much text without spaces it takes in under 4 GB; of more, it gets a sample
REVISION         raised when its output changes
"""
