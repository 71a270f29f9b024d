"""Dates as people type them, for a search's filters."""

import re
from contextlib import suppress
from datetime import date, datetime

from slempose.errors import InputError

Date = str | int | date

_YEAR_FIRST = ("%Y", "%Y %m", "%Y %m %d", "%Y %m %d %H %M", "%Y %m %d %H %M %S")
_MONTH_NAMED = [
    form.replace("%b", month)
    for form in ("%b %Y", "%Y %b", "%d %b %Y", "%b %d %Y", "%Y %b %d")
    for month in ("%b", "%B")
]
_FORMS = (*_YEAR_FIRST, *_MONTH_NAMED, "%m %Y", "%d %m %Y", "%m %d %Y")


def date_prefix(given: Date | None, name: str) -> str | None:
    """As much of "2019-05-01 12:30:00" as was given. `name` is the argument's, for errors."""
    if given is None:
        return None
    text = given.isoformat() if isinstance(given, date) else str(given).strip()
    # A minus after a time starts its zone, which is left for the ISO reader below.
    words = (
        text if re.search(r":\d\d-", text) else re.sub(r"(?<=\d)(T|st|nd|rd|th)|[-/.:,]", " ", text).strip()
    )
    readings = set()
    for form in _FORMS:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, form).isoformat(" ")[: 1 + 3 * len(form.split())])
    if len(readings) > 1:
        raise InputError(f"{name}, {text}, could be {' or '.join(sorted(readings))}: write the year first")
    if readings:
        return readings.pop()
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{name} must be a date, such as 2019-05-31 or May 2019, not {given!r}") from None
    return (moment.astimezone() if moment.tzinfo else moment).isoformat(" ")[:19]
