"""These tests price made surveys by hand, and have LibreOffice calculate the workbook afresh."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import replace
from decimal import Decimal

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.made_survey import AWKWARD, crack, painted, patch, survey, wall
from report.test_documents import text_of

from fieldkit.core.errors import InputError
from fieldkit.export.deliverables import write_reports
from fieldkit.export.pricing import price_works
from fieldkit.export.register import Register
from fieldkit.export.workbook import write_workbook
from fieldkit.pipeline.profile import load_profile, shipped_profiles
from fieldkit.survey.catalogue import Catalogue

REPAIRS = {
    "R1": {"rate": 43.21, "minimum_quantity": 0.5},
    "R2": {"rate": 87.65, "allowance_percent": 20, "trade": "=M*"},
}
PRICES = {
    "currency": "£", "access": 654.32, "preliminaries_percent": 12.5, "contingency_percent": 11,
    "tax_percent": 19, "tax_name": "VAT",
}  # fmt: skip
# Works 86.42 + 21.61 + 26.30 = 134.33. Access 654.32, preliminaries 98.58, contingency 97.60, VAT 187.12.
TOTAL = "1,171.95"
URGENCIES = ("immediate", "urgent", "necessary", "desirable", None)


def accepted(defect, **changes):
    return replace(defect, status="accepted", **changes)


DEFECTS = [
    accepted(crack("long", (0.2, 0.2), (0.2, 2.2)), urgency="urgent", action=AWKWARD, note="costs 777"),
    accepted(crack("short", (0.5, 1), (0.6, 1)), work="instructed", own={"my rate": 777}),
    accepted(patch("spall", 1.2, 1, 0.5), urgency="urgent", element="Quoin"),
    accepted(patch("no rate", 2, 1, 0.5), repair="R3", urgency="desirable"),
    accepted(patch("no quantity", 2.6, 1, 0.2), quantity=None),
    accepted(patch("no code", 3, 1, 0.2), repair=None, unit=None, quantity=None),
    accepted(crack("repaired", (3.2, 0.2), (3.2, 2.2)), work="repaired"),
    crack("proposed", (3.5, 0.2), (3.5, 1.2)),
    crack("rejected", (3.7, 0.2), (3.7, 1.2), status="rejected"),
]


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = tmp_path_factory.mktemp("priced")
    walls = [wall(folder, painted([])), wall(folder, painted([], (1, 1)), "wall-02", left=6)]

    def make(defects=DEFECTS, repairs=REPAIRS, prices=PRICES, **options):
        made = survey(folder, walls, defects, **options)
        return replace(made, catalogue=Catalogue(repairs=repairs, prices=prices))

    return make


@pytest.fixture(scope="module")
def out(make):
    write_reports(made := make(), made.folder)
    return made.folder


def price(made):
    return price_works(Register(made))


def values_of(path, sheets=("Summary", "Works", "Rates", "Proposals")):
    book = openpyxl.load_workbook(path, data_only=True)
    return {
        name: [[cell or None if cell != 0 else 0 for cell in row] for row in book[name].values]
        for name in sheets
    }


def summary_of(path):
    return {row[0]: row[1:] for row in values_of(path, ["Summary"])["Summary"]}


def test_a_schedule_is_priced_as_by_hand(make):
    works = price(make())
    amounts = {item.defect.defect_id: item.amount and str(item.amount) for item in works.measured.items}
    unpriced = dict.fromkeys(("no rate", "no quantity", "no code"))
    assert amounts == {"long": "86.42", "short": "21.61", "spall": "26.30"} | unpriced
    assert [works.figure(one.amount) for one in works.additions] == [
        "654.32",
        "98.58",
        "Unpriced",
        "97.60",
        "187.12",
    ]
    assert works.headline == ("Priced items only, with tax", f"£{TOTAL}")
    by_urgency = [(one.name, works.figure(one.amount)) for one in works.breakdowns["urgency"]]
    assert by_urgency == [("Urgent", "112.72"), ("Desirable", "Unpriced"), ("No urgency given", "21.61")]
    unpriced, proposals, repaired = works.caveats
    assert "3 items (1 with no rate for R3, 1 with no quantity and 1 with no repair code)" in unpriced
    assert "1 proposed finding" in proposals and "£43.21" in proposals and "1 defect" in repaired


def test_with_nothing_priced_there_is_no_total_and_not_one_of_zero(make):
    unscaled = price(make([replace(DEFECTS[0], quantity=None)], scaled=False))
    assert unscaled.total is None and "1 with no scale" in unscaled.caveats[0]
    assert price(make(DEFECTS[6:])).total is None


def test_a_speck_is_not_free_and_a_duplicate_takes_no_minimum(make):
    speck, duplicate = replace(DEFECTS[2], quantity=0.0001), replace(DEFECTS[0], quantity=0.0)
    assert [str(item.amount) for item in price(make([duplicate, speck])).measured.items] == ["0.00", "0.09"]


def test_a_unit_may_be_typed_as_the_report_prints_it(tmp_path):
    (path := tmp_path / "p.toml").write_text('repairs.S1 = {title = "Indent", unit = "M²"}', encoding="utf-8")
    assert load_profile(path).repairs["S1"].unit == "m2"


def test_no_price_is_shipped():
    for profile in map(load_profile, shipped_profiles()):
        figures = [profile.prices.access, profile.prices.contingency_percent, profile.prices.tax_percent]
        assert not any([*figures, *(repair.rate for repair in profile.repairs.values())])


_ITEMS = st.tuples(
    st.none() | st.floats(0, 500),
    st.sampled_from(["R1", "R2", "R3", "R5", None]),
    st.sampled_from(URGENCIES),
    st.sampled_from(["wall-01", "wall-02"]),
    st.sampled_from(["accepted", "proposed", "rejected"]),
)


@given(items=st.lists(_ITEMS, max_size=30), rate=st.decimals(0, 9999, places=3), decimals=st.integers(0, 3))
def test_the_totals_by_urgency_surface_and_trade_all_add_up_to_the_accepted_items(
    make, items, rate, decimals
):
    names = ("quantity", "repair", "urgency", "surface", "status")
    defects = [
        replace(DEFECTS[0], defect_id=str(n), **dict(zip(names, item, strict=True)))
        for n, item in enumerate(items)
    ]
    works = price(make(defects, REPAIRS | {"R5": {"rate": rate}}, PRICES | {"decimals": decimals}))
    kept = [one for one in defects if one.status == "accepted"]
    priced = [one for one in kept if one.quantity is not None and one.repair in ("R1", "R2", "R5")]
    for groups in works.breakdowns.values():
        assert sum(group.amount or 0 for group in groups) == (works.measured.amount or 0)
        assert sum(len(group.items) for group in groups) == len(kept)
        assert sum(group.unpriced for group in groups) == len(kept) - len(priced)
    if priced:
        assert works.total == works.measured.amount + sum(one.amount or 0 for one in works.additions)
        assert works.total == round(works.total, decimals)
    else:
        assert works.total is None


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("[repairs.R1]\nrate = -5", "repairs.R1.rate: -5 is not between 0 and"),
        ("[repairs.R1]\nrate = '£45,50'", "repairs.R1.rate: '£45,50' is not a number"),
        ("[repairs.R1]\nrate = nan", "repairs.R1.rate: nan is not a number"),
        ("[repairs.R1]\nrate = true", "repairs.R1.rate: True is not a number"),
        ("[repairs.R1]\nrate = 45,50", "line 2"),
        ("[repairs.R1]\nrate = 1.23456", "repairs.R1.rate: 1.23456 has more than 3 decimals"),
        (
            "[repairs.r1]\nrate = 5",
            "repairs.r1: a new code needs a title and a unit. The shipped codes are R1,",
        ),
        ("[prices]\ntax_percent = 120", "prices.tax_percent: 120 is not between 0 and 100"),
    ],
)
def test_a_bad_rate_is_named(tmp_path, text, fault):
    (path := tmp_path / "rates.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=r"rates\.toml") as error:
        load_profile(path)
    assert fault in str(error.value)


def test_every_document_has_the_same_total(out):
    with zipfile.ZipFile(out / "report.docx") as docx:
        word = docx.read("word/document.xml").decode()
    texts = [text_of(out), (out / "report.html").read_text("utf-8"), word]
    for text in texts:
        assert f"£{TOTAL}" in text and "134.33" in text and "Unpriced: no quantity" in text
    assert summary_of(out / "defects.xlsx")["Total"][-1] == float(TOTAL.replace(",", ""))


def test_a_persons_text_is_never_a_formula(out):
    book = openpyxl.load_workbook(out / "defects.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row if isinstance(cell.value, str)]
    theirs = [cell for cell in cells if "M*" in cell.value or "alert" in cell.value]
    assert {cell.parent.title for cell in theirs} == {"Defects", "Summary", "Works", "Rates"}
    assert {cell.data_type for cell in theirs} == {"s"}


def test_the_tender_copy_has_the_quantities_and_no_price(out):
    book = openpyxl.load_workbook(out / "tender.xlsx", data_only=True)
    cells = [cell for sheet in book for row in sheet.values for cell in row]
    assert not {43.21, 87.65, 654.32, 0.125, 0.11, 0.19, 134.33} & set(cells) and "777" not in str(cells)
    tender, ours = (values_of(out / name)["Works"] for name in ("tender.xlsx", "defects.xlsx"))
    assert [row[:11] for row in tender] == [row[:11] for row in ours]
    assert {row[12] for row in tender[1:]} == {"Unpriced"}


def test_libreoffice_calculates_the_same_pennies(make, out, tmp_path):
    if not (office := shutil.which("soffice")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("LibreOffice is not installed")
    # A rate of 5 and an allowance of 50% put half of all the roundings on a tie.
    rng, codes = np.random.default_rng(0), ["R1", "R2", "R3", "R4", "R5"]
    repairs = REPAIRS | {"R3": {"rate": 5, "trade": "=m*"}, "R4": {"rate": 1234.565, "allowance_percent": 50}}
    many = [
        replace(
            patch(
                str(n), *rng.uniform(0.1, 0.9, 2) * ((4, 2.4) if n % 9 else 1) + (0 if n % 9 else 6, 0), 0.02
            ),
            surface="wall-01" if n % 9 else "wall-02",
            quantity=int(rng.integers(5000)) / 1000,
            repair=codes[n % 5],
            urgency=URGENCIES[n // 5 % 5],
            status="accepted" if n % 7 else "proposed",
        )
        for n in range(200)
    ]
    cases = {"pence": PRICES | {"preliminaries_sum": 10.005}, "yen": {"decimals": 0, "tax_percent": 8.875}}
    for name, prices in cases.items():
        write_workbook(Register(make(many, repairs, prices)), tmp_path / f"{name}.xlsx")
    shutil.copy(out / "tender.xlsx", tmp_path / "blank.xlsx")
    (bare := tmp_path / "bare").mkdir()
    for name in (*cases, "blank"):
        openpyxl.load_workbook(tmp_path / f"{name}.xlsx").save(
            bare / f"{name}.xlsx"
        )  # drops the stored values
    filled = openpyxl.load_workbook(out / "tender.xlsx")
    for theirs, ours in zip(filled["Rates"]["G"], values_of(out / "defects.xlsx")["Rates"], strict=True):
        if isinstance(ours[6], int | float):
            theirs.value = ours[6]
    filled.save(bare / "filled.xlsx")
    assert summary_of(bare / "pence.xlsx")["Total"][-1] is None

    profile = f"-env:UserInstallation={(tmp_path / 'office').as_uri()}"
    command = [
        office,
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        tmp_path / "done",
        *bare.iterdir(),
    ]
    subprocess.run(command, check=True, capture_output=True)
    for name in (*cases, "blank"):
        assert values_of(tmp_path / "done" / f"{name}.xlsx") == values_of(tmp_path / f"{name}.xlsx")
    assert Decimal(str(summary_of(tmp_path / "done/filled.xlsx")["Total"][-1])) == price(make()).total
