"""The detectors that the settings switch on. Needs the extra only when there are some."""

from control_layer._core.guard import Detector
from control_layer._settings import Settings
from control_layer.semantic._detector import SemanticDetector


def detectors(settings: Settings) -> list[Detector]:
    return [SemanticDetector(_settings=settings)] if settings.semantic.guard else []
