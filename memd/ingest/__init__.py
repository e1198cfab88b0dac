"""From events to notes."""
