"""The one time zone of a page: the browser's, which `site.js` keeps in a cookie."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from babel.dates import get_timezone_location
from starlette.requests import HTTPConnection

from control_layer._language.choice import current
from control_layer._language.formats import day

_COOKIE = "control_layer_zone"


def zone_of(request: HTTPConnection) -> ZoneInfo:
    try:
        return ZoneInfo(request.cookies[_COOKIE])
    except (KeyError, ValueError, OSError):
        return ZoneInfo("UTC")


def today_of(request: HTTPConnection) -> date:
    """The reader's, which for some hours of each day is not the server's."""
    return datetime.now(zone_of(request)).date()


def zone_name(zone: ZoneInfo) -> str:
    """Its city, as an offset may hold for only some of a page's times."""
    if "/" in zone.key and not zone.key.startswith("Etc/"):
        return get_timezone_location(zone, current(), return_city=True)
    offset = f"{datetime.now(zone):%z}"
    return "UTC" if offset == "+0000" else f"UTC{offset[:3]}:{offset[3:]}"


def in_zone(moment: datetime | str, zone: ZoneInfo) -> datetime:
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(zone)


def day_and_time(moment: datetime) -> str:
    return f"{day(moment.date())}, {moment:%H:%M}"
