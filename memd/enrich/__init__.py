"""The optional LLM stage."""
