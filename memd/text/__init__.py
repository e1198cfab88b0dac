"""Words, sentences, dates and token counts, in any script."""
