"""Keeping the hierarchy in shape."""

from memd.inference.models import Models
from memd.store.draft import Draft


async def tidy(draft: Draft, models: Models) -> None:
    """Take one bounded step. It is called while `state.untidy` is set."""
    draft.state.untidy = False
