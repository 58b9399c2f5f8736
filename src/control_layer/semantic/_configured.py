"""The detectors that the settings switch on. Needs the extra only when there are some."""

import threading

from control_layer._core.guard import Detector
from control_layer._settings import Settings
from control_layer.semantic._detector import SemanticDetector

_made: dict[tuple[str, str], SemanticDetector] = {}
_making = threading.Lock()


def detectors(settings: Settings) -> list[Detector]:
    """Made once in a process, since that takes seconds."""
    if not settings.semantic.guard:
        return []
    name = settings.semantic.embedder
    key = name, repr(settings.models.get(name))
    with _making:
        if key not in _made:
            _made[key] = SemanticDetector(embedder=name)
        return [_made[key]]
