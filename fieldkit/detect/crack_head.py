"""The crack head judges a candidate crack by what the encoder sees round it: a joint, a rail or a crack."""

from functools import cache
from pathlib import Path

from scipy.special import expit

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.core.model_file import Perceptron

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "crack_head.onnx"


class CrackHead(Perceptron):
    """Its log odds are trained to be added to the classifier's."""

    classes = (Label.CRACK.key,)

    def probabilities(self, features: Array) -> Array:
        return expit(self.run(features))


@cache
def shipped_crack_head() -> CrackHead:
    return CrackHead(SHIPPED_MODEL)
