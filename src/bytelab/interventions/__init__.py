"""The hooks, and one intervention per file. None imports torch on loading, so planning stays fast."""
