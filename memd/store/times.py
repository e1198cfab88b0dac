"""Stored times, which are microseconds since 1970."""

from datetime import datetime, timedelta

from memd.wire.codec import EPOCH

SECOND = 1_000_000
DAY = 86_400 * SECOND


def micros(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def moment(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)
