"""Embedders and the LLM."""
