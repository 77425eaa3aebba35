"""The crack head judges a candidate crack by what the encoder sees round it: a joint, a rail or a crack."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.core.model_file import open_session, read_model

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "crack_head.onnx"


class CrackHead:
    """Its log odds are trained to be added to the classifier's. Any number of threads may call it."""

    classes = (Label.CRACK.key,)

    def __init__(self, path: Path) -> None:
        content, self.sha256 = read_model(path, "Install fieldkit again.")
        self._session = open_session(content)

    def probabilities(self, features: Array) -> Array:
        rows = features.reshape(-1, features.shape[-1]).astype(np.float32)
        return expit(self._session.run(None, {"features": rows})[0]).reshape(*features.shape[:-1], 1)


@cache
def shipped_crack_head() -> CrackHead:
    return CrackHead(SHIPPED_MODEL)
