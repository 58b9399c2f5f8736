"""The editor's list of sections: those that a body has, and where the missing ones belong."""

from dataclasses import dataclass

from control_layer._core.prompt.template import INPUT_TITLE, SECTION_ORDER, sections
from control_layer.prompts._starter import heading


@dataclass(frozen=True)
class Entry:
    title: str
    """As lint names it."""
    heading: str
    line: int
    """From 0. For a missing section, the line that it goes before."""
    present: bool


def outline(body: str) -> list[Entry]:
    entries, line = [], 0
    for section in sections(body):
        if section.heading or section.text.strip():
            written = section.heading.strip().strip("# ") or heading("")
            entries.append(Entry(section.title or "opening", written, line, True))
        line += (section.heading + section.text).count("\n")
    for place, title in enumerate(SECTION_ORDER):
        if title != INPUT_TITLE and all(entry.title != title for entry in entries):
            later = (n for n, entry in enumerate(entries) if entry.title in SECTION_ORDER[place:])
            at = next(later, len(entries))
            before = entries[at].line if at < len(entries) else line + 1
            entries.insert(at, Entry(title, heading(title), before, False))
    return entries
