"""An event-driven memory daemon for AI agents."""
