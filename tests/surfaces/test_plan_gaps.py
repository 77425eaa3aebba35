import numpy as np

from fieldkit.core.raster import Grid
from fieldkit.surfaces.gridding import ProjectedPoints, build_plan_relief


def test_a_wide_gap_in_the_plan_is_its_own_but_hidden_and_a_roof_is_not_its_own():
    grid = Grid(0, 20, 0.1, (200, 200))
    x, y = grid.centres().transpose(2, 0, 1)
    gap, roof = np.hypot(x - 6, y - 10) < 3, np.hypot(x - 15, y - 10) < 3
    xy, none = grid.centres()[~gap], np.zeros((~gap).sum(), bool)
    relief = build_plan_relief(
        grid, ProjectedPoints(xy, 0 * xy[:, 0], ~roof[~gap], roof[~gap], none), 0.01, 5
    )
    assert (relief.own & relief.foliage)[gap].mean() > 0.9
    assert relief.own[roof].mean() < 0.05
