"""The base of every record in a journal, which lies below both the journal and the devices."""

from typing import Annotated

from msgspec import Meta, Struct

# The bounds are far beyond any session. They keep a damaged number out of sums and dates.
Seconds = Annotated[float, Meta(ge=-1e9, le=1e9)]
TrialNumber = Annotated[int, Meta(ge=1, le=10**9)]


class Record(Struct, frozen=True, tag_field="type", omit_defaults=True, gc=False):
    """One line of a journal."""

    t: Seconds  # from the first trial's start
