"""Stored times, which are microseconds since 1970."""

from datetime import datetime, timedelta, timezone
from functools import cache

from memd.wire.codec import EPOCH

SECOND = 1_000_000
DAY = 86_400 * SECOND


def micros(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def moment(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def local_moment(micros: int, utc_offset: int) -> datetime:
    """`utc_offset` is in minutes."""
    return _local_epoch(utc_offset) + timedelta(0, 0, micros)


@cache
def _local_epoch(utc_offset: int) -> datetime:
    return EPOCH.astimezone(timezone(timedelta(minutes=utc_offset)))
