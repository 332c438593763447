"""The figures' common style."""
