"""How a space is laid out in Redis."""
