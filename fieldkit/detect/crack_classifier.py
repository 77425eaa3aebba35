"""This module runs the small network that tells stretches of crack from what only looks like one."""

from functools import cache
from pathlib import Path

from fieldkit.core.arrays import Array
from fieldkit.core.model_file import Perceptron

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "crack_classifier.onnx"
INPUT, OUTPUT = "features", "probabilities"


class CrackClassifier(Perceptron):
    def probabilities(self, features: Array) -> Array:
        """Return the probability that each stretch lies on what a person would label as a crack."""
        return self.run(features)[:, 0]


@cache
def shipped_classifier() -> CrackClassifier:
    return CrackClassifier(SHIPPED_MODEL)
