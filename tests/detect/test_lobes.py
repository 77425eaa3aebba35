"""A blurred score is sharpened by the picture."""

import numpy as np

from fieldkit.detect.graphcut import sharpen_by_colour


def test_a_doubtful_lobe_of_plain_wall_is_cut_from_a_sure_loss():
    rgb, scores = np.full((400, 500, 3), (230, 190, 120), np.uint8), np.zeros((400, 500), np.uint8)
    loss, lobe = np.s_[100:300, 100:260], np.s_[150:250, 260:360]
    rgb[loss], scores[loss], scores[lobe] = (130, 120, 110), 250, 100
    found = sharpen_by_colour(scores, 0.3, rgb, 30) > 0.3 * 255
    assert found[loss].mean() > 0.99 and found[lobe].mean() < 0.05
