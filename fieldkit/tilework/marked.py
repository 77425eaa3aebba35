"""Panels whose gaps a person has marked. The marks overrule the detector, either way."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.tiles import Box
from fieldkit.detect.picture import Picture
from fieldkit.tilework.panel import Panel, State, cut_out
from fieldkit.tilework.search import panels_of
from fieldkit.tilework.settings import TileSettings

_BED = (58, 50, 44)  # marks are painted as an empty bed, whatever lies under them
_LEAST_SHARE = 0.5  # of a tile; with less of it marked, it is damaged but not lost


def marked_panels(
    picture: Picture, marks: Callable[[Box], Array], settings: TileSettings, workers: int | None = None
) -> list[Panel]:
    def blanked(box: Box) -> tuple[Array, Array]:
        rgb, seen = picture.read(box)
        return np.where(marks(box)[..., None], np.uint8(_BED), rgb), seen

    white = Picture(picture.shape, lambda box: (marks(box) * np.uint8(255), np.ones(box.shape, bool)))

    def overruled(panel: Panel) -> Panel:
        shares = np.array([cut_out(white, face, (8, 8)).mean() / 255 for face in panel.faces_xy])
        shares[1 if not panel.jointed else len(shares) :] *= _LEAST_SHARE  # a partner has a panel of its own
        spoilt = (panel.states == State.LOST) | (shares > 0.01)
        states = np.select([shares > _LEAST_SHARE, spoilt], [State.LOST, State.UNKNOWN], panel.states)
        return replace(panel, states=states)

    return list(map(overruled, panels_of(Picture(picture.shape, blanked), settings, workers)))
