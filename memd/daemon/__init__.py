"""Wiring, lifetime, health and the embedded Redis."""
