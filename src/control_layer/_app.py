"""The one place that wires the rooms together from the settings."""

from functools import cached_property

from control_layer.prompts import Registry


class App:
    """Each part is made on first use, and then kept."""

    @cached_property
    def registry(self) -> Registry:
        return Registry()
