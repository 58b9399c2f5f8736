"""What Linux's /proc tells of a process."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Footprint(NamedTuple):
    megabytes: float
    threads: int
    descriptors: int


def footprint(pid):
    """Its memory is without mapped files, whose resident share follows the machine's cache."""
    _, resident, mapped, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    megabytes = (resident - mapped) * os.sysconf("SC_PAGE_SIZE") / 1e6
    threads = len(_listed(f"/proc/{pid}/task"))
    return Footprint(megabytes, threads, len(_descriptors(pid)))


def children(pid):
    return [int(child) for child in _read(f"/proc/{pid}/task/{pid}/children").split()]


def workers_of(pid):
    return [child for child in children(pid) if "spawn_main" in _read(f"/proc/{child}/cmdline")]


def connected_ports(pid):
    """The far ends of its open connections."""
    own = _descriptors(pid)
    rows = map(str.split, _read("/proc/net/tcp").splitlines()[1:])
    return {int(row[2][-4:], 16) for row in rows if row[3] == "01" and f"socket:[{row[9]}]" in own}


def thread_times(pid):
    """For each thread, its nanoseconds on a core, and those that it was ready and had none."""
    read = {task: _read(f"{task}/schedstat").split() for task in _listed(f"/proc/{pid}/task")}
    return {task: (int(times[0]), int(times[1])) for task, times in read.items() if times}


def _descriptors(pid):
    found = []
    for link in _listed(f"/proc/{pid}/fd"):
        with suppress(OSError):
            found.append(str(link.readlink()))
    return found


def _listed(folder):
    try:
        return list(Path(folder).iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return []


def _read(path):
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""
