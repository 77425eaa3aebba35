import numpy as np

from fieldkit.core.crs import SiteFrame
from fieldkit.dense.cloud import Cloud
from fieldkit.ground.settings import GroundSettings
from fieldkit.pipeline.terrain import _classify_ground
from fieldkit.surfaces.scope import Scope


def test_false_matches_under_the_ground_do_not_pull_the_terrain_down(tmp_path):
    rng = np.random.default_rng(0)
    level = rng.random((20_000, 3)) * (20, 20, 0.02)
    scraps = (rng.random((150, 1, 3)) * (20, 20, 0.5) + rng.normal(0, 0.1, (150, 20, 3))).reshape(-1, 3)
    xyz = np.vstack([level, scraps - (0, 0, 2)]).astype(np.float32)
    frame, files = SiteFrame(None, np.zeros(3), True), (tmp_path / "cloud.laz", tmp_path / "dtm.tif")

    def worst_height_m(support):
        cloud = Cloud(xyz, None, np.float32([1] * len(level) + [support] * len(scraps)))
        ground = _classify_ground(*files, cloud, frame, GroundSettings(), Scope(), workers=1)
        return np.abs(ground.height_m[: len(level)]).max()

    assert worst_height_m(0.01) < 0.05 and worst_height_m(1) > 1
