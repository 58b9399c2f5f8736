"""Checks of meaning: a detector for the input guard, and a check for replies."""

from control_layer.semantic._detector import SemanticDetector
from control_layer.semantic._endpoint import OpenAIEmbedder
from control_layer.semantic._interface import EmbeddingError
from control_layer.semantic._must_contain import must_contain

__all__ = ["EmbeddingError", "OpenAIEmbedder", "SemanticDetector", "must_contain"]
