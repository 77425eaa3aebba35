import json
import re
import shutil
from urllib.parse import unquote

import numpy as np
from survey.test_small_flights import TRUTH, facing

from fieldkit.mark import mark_flight


def test_photos_of_one_name_are_each_aligned_and_shown_from_their_own_folder(demo, tmp_path):
    names, page = facing("south", 3), tmp_path / "mark.html"
    places = [f"10{number} é/DJI_0001.JPG" for number in range(3)]
    for name, place in zip(names, places, strict=True):
        (tmp_path / "card" / place).parent.mkdir(parents=True)
        shutil.copy(demo / "flight" / name, tmp_path / "card" / place)
    (points := tmp_path / "points.csv").write_text("name,x,y,z\np1,10,20,1\n")
    mark_flight(tmp_path / "card", points, page)
    text = page.read_text("utf-8")
    photos = json.JSONDecoder().raw_decode(text, re.search(r'\{"list":', text).start())[0]["photos"]
    assert [unquote(photo["url"]) for photo in photos] == [f"card/{place}" for place in places]
    true = {camera.name: camera.rotation for camera in TRUTH.cameras}
    for name, photo in zip(names, photos, strict=True):
        assert np.abs(photo["camera"]["rotation"] - true[name]).max() < 0.1
