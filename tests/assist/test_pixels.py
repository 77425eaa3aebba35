import numpy as np
import rasterio
from report.made_survey import wall

from fieldkit.assist.pixels import OrthoVersion


def test_a_view_from_afar_is_read_from_the_overviews(tmp_path):
    on = wall(tmp_path, np.full((64, 1100, 3), 200, np.uint8))
    with rasterio.open(on.raster("ortho"), "r+", ignore_cog_layout_break=True) as full_size:
        full_size.write(np.zeros(full_size.shape, np.uint8), 1)
    ortho = OrthoVersion.of(on)
    assert np.median(ortho.read(on.grid)[0][..., 0]) == 0
    assert np.median(ortho.read(on.grid.coarser(4))[0][..., 0]) == 200
