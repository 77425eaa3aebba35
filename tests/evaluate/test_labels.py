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
        "annotations": [
            {"image_id": 7, "category_id": 1, "segmentation": segmentation, "bbox": [10, 5, 20, 20]}
        ],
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


def voc(root):
    """As LabelMe exports it, with indices of its own."""
    picture(root / "JPEGImages/a.jpg")
    picture(root / "SegmentationClass/a.png", (MASK > 0) * np.uint8(2))
    picture(root / "SegmentationClassVisualization/a.jpg")
    (root / "class_names.txt").write_text("_background_\nrust\nbrick damage\n")


def cvat(root):
    picture(root / "JPEGImages/a.jpg")
    picture(root / "SegmentationClass/a.png", (MASK > 0)[..., None] * np.uint8([250, 50, 83]))
    (root / "labelmap.txt").write_text("# label:color_rgb\nbackground:0,0,0::\nBrick-damage:250,50,83::\n")


def roboflow(root):
    picture(root / "test/a_jpg.rf.0f.jpg")
    picture(root / "test/a_jpg.rf.0f_mask.png", (MASK > 0) * np.uint8(1))
    (root / "test/_classes.csv").write_text("Pixel Value, Class\n0, background\n1, brick_damage\n")


def white_on_black(root, name="a.png", declared="brick_damage", mask=MASK * 85):
    picture(root / "images/a.jpg")
    picture(root / "masks" / name, mask)
    (root / "SOURCE.md").write_text(f"Labelled classes: {declared}")


@pytest.mark.parametrize(
    "write",
    [
        voc,
        cvat,
        roboflow,
        white_on_black,
        lambda root: white_on_black(root, "a_mask.jpg"),
        lambda root: white_on_black(root, mask=np.dstack([MASK * 0 + 255] * 3 + [MASK * 85])),
        lambda root: white_on_black(root, mask=(MASK > 0) * np.uint16(65535)),
        lambda root: labelme(root, "brick_damage-2"),
        lambda root: (labelme(root), (root / "mur é.json").write_text('{"title": "a sidecar"}')),
        lambda root: coco(root, [10, 5, 30, 5, 30, 25, 10, 25]),
        lambda root: coco(root, [[], [10, 5, 30, 5, 30, 25, 10, 25], [1, 1]]),
        lambda root: yolo(root, "0 0.2 0.125 0.6 0.125 0.6 0.625 0.2 0.625 0.93\n0"),
        lambda root: (
            yolo(root),
            (root / "args.yaml").write_text("epochs: 3"),
            (root / "data.yaml").write_text("names: [brick_damage, never drawn]"),
        ),
    ],
)
def test_a_set_as_a_tool_exports_it_gives_the_same_mask(tmp_path, write):
    test_every_format_gives_the_same_mask(tmp_path, write)


def test_an_empty_annotation_is_named_and_a_box_among_outlines_is_not_scored(tmp_path, caplog):
    coco(tmp_path)
    document = json.loads((tmp_path / "coco.json").read_text())
    document["annotations"] += [
        {"id": number, "image_id": "7", "category_id": 1, "segmentation": [], "bbox": box}
        for number, box in ((5, [0, 0, 0, 0]), (6, [35, 30, 10, 5]))
    ]
    (tmp_path / "coco.json").write_text(json.dumps(document))
    expected = MASK.copy()
    expected[30:35, 35:45] = 255
    assert np.array_equal(read_labelled_set(tmp_path).samples[0].load()[1], expected)
    assert "annotation 5 of mur é.jpg outlines nothing" in caplog.text


@pytest.mark.parametrize("write", [masks, labelme, coco])
@pytest.mark.parametrize(("orientation", "turns"), [(6, -1), (8, 1)])
def test_labels_drawn_on_a_photo_as_it_is_stored_turn_with_it(tmp_path, write, orientation, turns):
    write(tmp_path)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(MASK * 80).save(next(tmp_path.rglob("*.jpg")), exif=exif, quality=95)
    rgb, mask = read_labelled_set(tmp_path).samples[0].load()
    assert np.array_equal(mask, np.rot90(MASK, turns)) and np.array_equal(rgb[..., 0] > 120, mask > 0)


def test_sound_walls_may_have_parts_to_ignore(tmp_path):
    white_on_black(
        tmp_path, declared="none", mask=np.pad(np.full((40, 30), 255, np.uint8), ((0, 0), (0, 20)))
    )
    assert np.unique(read_labelled_set(tmp_path).samples[0].load()[1]).tolist() == [0, 255]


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
        (lambda root: white_on_black(root, declared="none"), r"a\.png.*only 0 and 255"),
        (lambda root: white_on_black(root, declared="crack, stain"), r"a\.png.*only 0 and 255"),
        (lambda root: white_on_black(root, "a.png", "crack", ~(np.eye(40, 50, dtype="u1") * 255)), "invert"),
        (lambda root: (picture(root / "a.jpg"), (root / "a.xml").touch()), r"a\.xml.*as COCO"),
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
