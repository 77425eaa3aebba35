"""This module runs DINOv2-small under ONNX Runtime. ``fieldkit setup`` installs its weights."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import platformdirs

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.model_file import open_session

PATCH_PX = 14
FEATURE_LAYERS = (6, 9, 12)  # A patch is described by its tokens after these transformer blocks.
WEIGHTS_FILE = "model.safetensors"
WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
GRAPH = Path(__file__).with_name("dinov2-small.onnx")


def weights_path() -> Path:
    """Return where the weights belong: in FIELDKIT_MODELS, or else in the user's data folder."""
    folder = os.environ.get("FIELDKIT_MODELS") or platformdirs.user_data_path("fieldkit", appauthor=False)
    return Path(folder).expanduser().absolute() / "dinov2-small" / WEIGHTS_FILE


def read_weights(path: Path) -> bytes:
    """Return the content of the weights file, which must be whole."""
    if not path.is_file():
        raise InputError(f"{path}: the encoder is not installed. Run 'fieldkit setup'.")
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != WEIGHTS_SHA256:
        raise InputError(f"{path}: the encoder is damaged. Run 'fieldkit setup' to install it again.")
    return content


@dataclass(frozen=True)
class Encoder:
    """Each machine of a cluster loads its own weights. Threads may share one encoder."""

    sha256: str = WEIGHTS_SHA256

    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        return open_session(GRAPH.read_bytes(), {WEIGHTS_FILE: read_weights(weights_path())})

    def embed(self, rgb: Array, wanted: Array | None = None) -> Array:
        """Return rows x columns x features for an 8-bit image whose sides are whole numbers of patches.

        A patch that is not ``wanted`` costs nothing, and gets the features of the nearest one that is.
        """
        if wanted is None:
            wanted = np.ones((rgb.shape[0] // PATCH_PX, rgb.shape[1] // PATCH_PX), bool)
        image = np.multiply(np.moveaxis(rgb, 2, 0), np.float32(1 / 255), order="C")[None]
        features = self.session.run(None, {"image": image, "patches": np.flatnonzero(wanted)})[0][0]
        # The labels count the zero pixels from 1, row by row.
        _, nearest = cv2.distanceTransformWithLabels(
            (~wanted).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        return features.astype(np.float16)[nearest - 1]


def load_encoder() -> Encoder:
    """Return the encoder, ready to run. An absent or damaged one is refused."""
    encoder = Encoder()
    _ = encoder.session
    return encoder
