"""The shared streams, leases and replies."""
