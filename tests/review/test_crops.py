import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fieldkit.core.camera import Camera, Lens
from fieldkit.store.crops import upright_turns


@pytest.mark.parametrize("roll_deg", [0, 90, 180, -80])
def test_what_is_higher_on_the_wall_is_higher_in_its_crop_however_the_sensor_lay(roll_deg):
    rotation = Rotation.from_euler("xz", [90, roll_deg], degrees=True).as_matrix()  # looking north
    camera = Camera("a", None, Lens(41, 31, 50, 50, 20, 15), rotation, np.zeros(3))
    column, row = np.rint(camera.project(np.array([0, 10.0, 2]))).astype(int)
    photo = np.zeros((31, 41), np.uint8)
    photo[row, column] = 1
    crop = np.rot90(photo, upright_turns(camera))
    assert np.argwhere(crop)[0, 0] == len(crop) // 2 - 10
