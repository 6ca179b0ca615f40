"""Time zones as plain values: the implementing library, and a key or an offset."""

import datetime
import importlib.util
import re
from zoneinfo import ZoneInfo

from dateutil import tz

from .checks import require

ZONE_KEY_PATTERN = r"[A-Za-z][\w+-]*(?:/[\w+-]+){0,3}"
"""A key of the time zone database. It excludes paths, which dateutil would open."""

# dateutil has no public attribute for a zone's key, but its repr shows the file.
_DATEUTIL_REPR = re.compile(rf"tzfile\('(?:.*/zoneinfo[^/]*/)?({ZONE_KEY_PATTERN})'\)")

ZoneParts = tuple[str, str | None, float | None]
"""The library, the zone's key or name, and any fixed offset in seconds."""


def split_time_zone(zone: datetime.tzinfo) -> ZoneParts:
    """Describe a zone. One with neither a key nor a fixed offset becomes UTC."""
    library = type(zone).__module__.partition(".")[0]
    if isinstance(zone, ZoneInfo) and zone.key:
        return "zoneinfo", zone.key, None
    if library == "pytz" and getattr(zone, "zone", None):
        return "pytz", str(zone), None
    if isinstance(zone, tz.tzlocal):
        return "dateutil", None, None
    match = _DATEUTIL_REPR.fullmatch(repr(zone))
    if match:
        return "dateutil", match[1], None
    offset = zone.utcoffset(None)
    if offset is None:
        return "datetime", None, 0.0
    name = zone.tzname(None)
    if library != "dateutil" and name == datetime.timezone(offset).tzname(None):
        name = None
    return library, name, offset.total_seconds()


def build_time_zone(library: str, name: str | None, seconds: float | None) -> datetime.tzinfo:
    """Invert `split_time_zone`. A key that this machine lacks gives UTC, with the same instants."""
    if seconds is not None:
        return _build_fixed_offset(library, name, datetime.timedelta(seconds=seconds))
    if name is None:
        return tz.tzlocal()
    require(re.fullmatch(ZONE_KEY_PATTERN, name), "a time zone must have a database key")
    if library == "dateutil":
        zone = tz.gettz(name)
        return zone if isinstance(zone, tz.tzfile) else datetime.UTC
    try:
        if library == "pytz" and importlib.util.find_spec("pytz"):  # optional from pandas 3
            return importlib.import_module("pytz").timezone(name)
        return ZoneInfo(name)
    except KeyError:  # the parent of both libraries' errors for an unknown key
        return datetime.UTC


def _build_fixed_offset(
    library: str, name: str | None, offset: datetime.timedelta
) -> datetime.tzinfo:
    # This constructor, unlike dateutil's, rejects an offset of a day or more.
    zone = datetime.timezone(offset) if name is None else datetime.timezone(offset, name)
    if library == "dateutil":
        return tz.UTC if name == "UTC" and not offset else tz.tzoffset(name, offset)
    return zone
