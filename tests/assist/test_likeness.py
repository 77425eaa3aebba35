"""Sorting and grouping proposals."""

from dataclasses import replace

import pytest
import shapely
from report.made_survey import crack, painted, patch, survey, wall

from fieldkit.assist.doubt import doubt
from fieldkit.assist.likeness import Likeness

PATCHES = [patch(f"{'ab'[n % 2]}{n}", 0.4 + 0.6 * n, 1.8, 0.3) for n in range(6)]
CRACKS = [crack(f"c{n}", (0.4 + n, 0.3), (0.5 + n, 1)) for n in range(3)]
ADRIFT = replace(PATCHES[0], defect_id="adrift", surface=None, geometry_layer=None)
POINT = replace(
    PATCHES[0], defect_id="nail", class_name="nail", geometry_layer=shapely.MultiPoint([(3.8, 0.2)])
)
DEFECTS = [ADRIFT, *PATCHES, *CRACKS, POINT]
IDS = [defect.defect_id for defect in DEFECTS]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The patches named ``a`` are green, and those named ``b`` are grey."""
    folder, rgb = tmp_path_factory.mktemp("wall"), painted([*PATCHES, *CRACKS])
    for one in PATCHES[::2]:
        left, _, right, _ = (round(edge / 0.004) for edge in one.geometry_layer.bounds)
        rgb[112:188, left:right, ::2] //= 3
    return survey(folder, [wall(folder, rgb)], DEFECTS)


@pytest.mark.parametrize("is_encoded", [False, True])
def test_alike_defects_of_one_class_make_a_group(made, is_encoded, request):
    if is_encoded:
        request.getfixturevalue("encoder")
        made = replace(made, record=made.record.replace(models={"encoder": "any"}))
    likeness = Likeness()
    likeness.prepare(made)
    groups = sorted(map(sorted, likeness.groups(made, IDS)))
    assert groups == [["a0", "a2", "a4"], ["adrift"], ["b1", "b3", "b5"], ["c0", "c1", "c2"], ["nail"]]
    order = likeness.order(made, IDS)
    assert sorted(order) == sorted(IDS)
    assert "aaa" in "".join(name[0] for name in order)
    assert sorted(likeness.like(made, "a2", IDS)[:2]) == ["a0", "a4"]
    assert likeness.order(made, []) == []


def test_a_reshaped_defect_is_described_again(made):
    likeness = Likeness()
    likeness.prepare(made)
    moved = replace(PATCHES[0], geometry_layer=PATCHES[1].geometry_layer)
    assert likeness.like(replace(made, defects=[moved, *PATCHES[1:]]), "a0", IDS)[0] == "b1"


def test_identical_defects_are_split_into_screenfuls(made):
    copies = [replace(PATCHES[0], defect_id=str(number)) for number in range(200)]
    groups = Likeness().groups(replace(made, defects=copies), [one.defect_id for one in copies])
    assert list(map(len, groups)) == [50] * 4


def test_flags_come_first_and_decided_defects_last():
    changes = [
        {"flag": "check it", "status": "accepted"},
        {"confidence": 0.5},
        {"confidence": 0.9, "views": 1},
        {"confidence": 0.9, "views": 3},
        {"confidence": 0.5, "status": "accepted"},
    ]
    doubts = [doubt(replace(PATCHES[0], **one)) for one in changes]
    assert doubts == sorted(set(doubts), reverse=True)
