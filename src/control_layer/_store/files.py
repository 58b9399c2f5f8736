"""Files are written whole or not at all, and what the package stores is its owner's alone."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OURS = re.compile(r"control-layer\.db.*|\.?audit\..*|semantic|\.gitignore|\.DS_Store|lost\+found")


@contextmanager
def written_whole(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block ends well.

    A new file gets `mode`, less the umask. One that was there keeps its own.
    """
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device has nothing to lose, and must not be replaced
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.part")
    try:
        exists = target.exists()
        if exists and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        draft.touch(0o600 if exists else mode, exist_ok=False)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if exists:
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def make_folder(folder: Path, home: Path) -> None:
    """For what the package stores. If that is in the home folder, the home is hidden."""
    if folder.resolve().is_relative_to(home.expanduser().resolve()):
        home.expanduser().mkdir(0o700, parents=True, exist_ok=True)
        hide_home(home)
    folder.mkdir(parents=True, exist_ok=True)


def hide_home(home: Path) -> None:
    """From other users and from git, unless it is also a folder of the user's own things."""
    with suppress(OSError):
        home = home.expanduser().resolve()
        only_ours = home != Path.cwd() and all(_OURS.fullmatch(p.name) for p in home.iterdir())
        if only_ours or home.name == ".control-layer":
            make_private(home)
            if not (ignore := home / ".gitignore").exists():
                with written_whole(ignore) as draft:
                    draft.write_text("*\n")


def make_private(path: Path) -> None:
    """A mode that already shuts the public out, such as a group's, was a choice and stays."""
    with suppress(OSError):  # it is not there yet, or it is another user's
        if (mode := path.stat().st_mode) & stat.S_IRWXO:
            path.chmod(mode & stat.S_IRWXU)
