"""Background work that keeps a space in shape."""
