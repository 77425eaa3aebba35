import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fieldkit.core.classes import DEFECTS, Label
from fieldkit.core.errors import InputError
from fieldkit.evaluate.labels import read_labelled_set
from fieldkit.evaluate.splits import parent_photo

OUTLINE = [[10, 5], [30, 5], [30, 25], [10, 25]]
MASK = np.zeros((40, 50), np.uint8)
MASK[5:25, 10:30] = Label.BRICK_DAMAGE


def picture(path, pixels=MASK):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def masks(root, names=("mur é",), mask=MASK):
    for name in names:
        picture(root / "images" / f"{name}.jpg")
        picture(root / "masks" / f"{name}.png", mask)


def labelme(root, label="Brick damage", points=OUTLINE, kind="polygon", height=40):
    picture(root / "mur é.jpg")
    shapes = [{"label": label, "points": points, "shape_type": kind}]
    document = {"shapes": shapes, "imagePath": "..\\old\\mur é.jpg", "imageHeight": height, "imageWidth": 50}
    (root / "labels.json").write_text(json.dumps(document), "utf-8-sig")


def coco(root, segmentation=((10, 5, 30, 5, 30, 25, 10, 25),)):
    picture(root / "mur é.jpg")
    document = {
        "images": [{"id": 7, "file_name": "mur é.jpg", "height": 40, "width": 50}],
        "categories": [{"id": 0, "name": "project"}, {"id": 1, "name": "brick-damage"}],
        "annotations": [{"image_id": 7, "category_id": 1, "segmentation": segmentation}],
    }
    (root / "coco.json").write_text(json.dumps(document))


def yolo(root, line="0 0.2 0.125 0.6 0.125 0.6 0.625 0.2 0.625"):
    picture(root / "images/valid/mur é.jpg")
    (root / "labels/valid").mkdir(parents=True)
    (root / "labels/valid/mur é.txt").write_text(f"{line}\r\n\r\n")
    (root / "data.yaml").write_text("names:\n  0: brick_damage\n")


@pytest.mark.parametrize(
    "write",
    [
        masks,
        labelme,
        lambda root: labelme(root, points=[[30, 25], [10, 5]], kind="rectangle"),
        coco,
        lambda root: coco(root, {"counts": [405, *[20] * 39, 815]}),
        lambda root: coco(root, {"counts": "e<d0d0" + "0" * 37 + "kh0"}),
        yolo,
    ],
)
def test_every_format_gives_the_same_mask(tmp_path, write):
    write(tmp_path)
    labels = read_labelled_set(tmp_path)
    (sample,) = labels.samples
    assert labels.labelled == {Label.BRICK_DAMAGE}
    assert (sample.load()[1] == MASK).all()


def test_a_hairline_outline_is_not_lost_between_pixels(tmp_path):
    labelme(tmp_path, "cracks", [[5, 10.1], [45, 10.1], [45, 10.3], [5, 10.3]])
    assert (read_labelled_set(tmp_path).samples[0].load()[1] == Label.CRACK).sum() == 40


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda root: masks(root, mask=MASK[:30]), r"mur é\.png.*50 x 30"),
        (lambda root: masks(root, mask=MASK * 20), r"mur é\.png.*value 60"),
        (lambda root: masks(root, mask=MASK * 85), "mark no class"),
        (lambda root: masks(root, mask=np.dstack([MASK, MASK * 0, MASK])), r"mur é\.png.*colours"),
        (lambda root: (masks(root), picture(root / "images/b.jpg")), r"b\.jpg has no mask"),
        (lambda root: labelme(root, "rust"), r"labels\.json.*'rust'"),
        (lambda root: labelme(root, height=80), r"labels\.json.*50 x 80"),
        (lambda root: (labelme(root), (root / "labels.json").write_text("{")), r"labels\.json"),
        (lambda root: coco(root, []), r"coco\.json.*boxes"),
        (lambda root: yolo(root, "0 0.5 0.5 0.2 0.2"), r"mur é\.txt.*line 1 is a box"),
        (lambda root: yolo(root, "0 10 5 30 5 30 25"), r"mur é\.txt.*from 0 to 1"),
        (lambda root: picture(root / "a.jpg"), "holds no labels"),
    ],
)
def test_a_bad_label_file_is_named_with_its_fault(tmp_path, write, message):
    write(tmp_path)
    with pytest.raises(InputError, match=message):
        read_labelled_set(tmp_path).samples[0].load()


def test_crops_of_one_photo_never_lie_on_both_sides_of_a_split(tmp_path):
    masks(tmp_path, [f"DJI_{photo:04}_{x}_0" for photo in range(10) for x in (0, 512)])
    labels = read_labelled_set(tmp_path)
    train, val = ({sample.group for sample in labels.split(name)} for name in ("train", "val"))
    assert (len(train), len(val), len(train | val)) == (8, 2, 10)


@pytest.mark.parametrize(
    ("stem", "parent"),
    [
        ("DJI_0042_tile3", "DJI_0042"),
        ("100_0042_0001", "100_0042_0001"),
        ("wall_jpg.rf.0a1b2c", "wall"),
        ("DJI_20240101120000_0042", "DJI_20240101120000_0042"),
    ],
)
def test_parent_photo(stem, parent):
    assert parent_photo(stem) == parent


def test_an_index_saved_by_a_spreadsheet_is_followed(tmp_path):
    masks(tmp_path, ["a", "b"])
    (tmp_path / "Index.CSV").write_text(
        "Survey\n\nID;Group;Split;Area\na;p;Test;north\n;;;\nb;q;valid;\n", "utf-8-sig"
    )
    rows = [(s.group, s.split, s.area) for s in read_labelled_set(tmp_path).samples]
    assert rows == [("p", "test", "north"), ("q", "val", "q")]


def test_the_public_sets_say_which_classes_they_label(data):
    assert read_labelled_set(data / "defects/uav75").labelled == {Label.CRACK, Label.JOINT}
    assert read_labelled_set(data / "defects/sound-brick").labelled == {Label.CRACK}
    assert read_labelled_set(data / "defects/cmp-facades").labelled == set(DEFECTS)


def test_a_training_machine_needs_no_gis_libraries():
    code = "import sys, fieldkit.evaluate.labels, fieldkit.evaluate.scores; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"rasterio", "shapely", "pydantic", "onnxruntime"} & set(loaded.split())


def test_a_set_may_lie_under_a_folder_called_images(tmp_path):
    (root := tmp_path / "Images" / "site").mkdir(parents=True)
    masks(root, ["a", "b"])
    assert len(read_labelled_set(root).samples) == 2
