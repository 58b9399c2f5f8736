"""Who made a change."""

import getpass


def author(name: str | None) -> str:
    """The name given, else the login of this process."""
    try:
        return name or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
