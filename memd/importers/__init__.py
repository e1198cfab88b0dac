"""Readers that turn people's files into events."""
