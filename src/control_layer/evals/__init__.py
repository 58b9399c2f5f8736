"""Golden sets, scores, and the gate that a prompt passes before it goes live."""

from control_layer.evals._case import Case
from control_layer.evals._evals import Evals
from control_layer.evals._scores import Item, Score

__all__ = ["Case", "Evals", "Item", "Score"]
