"""Choosing the site's coordinate system."""

import pytest
from pyproj import CRS

from fieldkit.core.crs import WGS84, choose_crs
from fieldkit.core.errors import InputError


@pytest.mark.parametrize(
    ("epsg", "longitude", "latitude"), [(2056, 7, 47), (25832, 14, 52), (32760, -179, -17), (3460, 179, -17)]
)
def test_a_grid_serves_at_home_and_just_beyond(epsg, longitude, latitude):
    assert choose_crs(longitude, latitude, WGS84, CRS(epsg)).to_epsg() == epsg


def test_a_grid_from_another_continent_is_refused_though_its_scale_is_true():
    with pytest.raises(InputError, match=r"far from this site.*EPSG:32644"):
        choose_crs(78.6, 12.2, WGS84, CRS(2056))


def test_a_projection_that_a_geotiff_knows_only_by_its_code_needs_one():
    own = CRS("+proj=col_urban +lat_0=4.7 +lon_0=-74.1 +h_0=2600 +ellps=GRS80")
    assert choose_crs(-74.1, 4.7, CRS(6247), None).to_epsg() == 6247
    assert choose_crs(-74.1, 4.7, own, None).to_epsg() == 32618
    with pytest.raises(InputError, match=r"has no EPSG code.*EPSG:32618"):
        choose_crs(-74.1, 4.7, WGS84, own)
