"""What the detector learns from. The lines are model-written and model-labelled."""

from importlib.resources import files

from control_layer._core.values import fold


def examples(name: str) -> list[str]:
    lines = (files(__name__) / f"{name}.txt").read_text("utf-8").splitlines()
    return [fold(line) for line in lines if not line.startswith("#")]
