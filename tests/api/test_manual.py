"""What the manual says of the code is true."""

import ast
import re
import tomllib
from collections import Counter
from importlib import import_module
from pathlib import Path

import pyogrio
from PIL import Image
from report.made_survey import crack, painted

ROOT = Path(__file__).parents[2]
PYTHON = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    old, new = (
        crack("a", (0.5, 0.3), (0.62, 0.7), (0.55, 1.2)),
        crack("b", (1.5, 0.3), (1.4, 0.8), (1.55, 1.2)),
    )
    Image.fromarray(painted([old], (2, 1.5))).save("wall.jpg", quality=95)
    Image.fromarray(painted([old, new], (2, 1.5))).save("wall-later.jpg", quality=95)
    for example in re.findall(r"```python\n(.*?)```", PYTHON, re.DOTALL):
        exec(example, {})
    assert "wall-01 crack 0.9" in capsys.readouterr().out and Path("out/report.pdf").is_file()
    changes = pyogrio.read_dataframe("changes/comparison.gpkg", "changes")
    assert sorted(changes.change) == ["new", "unchanged"]


def test_each_name_of_a_single_stage_is_where_the_manual_says():
    rows = re.findall(r"^\| `([\w.]+)` \| (.*) \|$", PYTHON.partition("## Single stages")[2], re.MULTILINE)
    missing = [
        f"{module}.{name}"
        for module, words in rows
        for name in re.findall(r"(?:^|\. |, and |` and |\. A )`(\w+)", words)
        if not hasattr(import_module(f"fieldkit.{module}"), name)
    ]
    assert len(rows) > 10 and not missing


def test_the_architecture_page_gives_the_layers_that_the_linter_enforces():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"][::-1]
    cells = re.findall(r"^\| ([*`].*?) \|", ARCHITECTURE.partition("| Name |")[0], re.MULTILINE)
    assert [re.findall(r"\w+", cell) for cell in cells] == [layer.split(" | ") for layer in layers]
    assert " → ".join(cell.strip("*`") for cell in cells if cell.startswith("**")) in ARCHITECTURE
    files = re.findall(r"`([\w/]+\.py)`", ARCHITECTURE)
    assert files and all((ROOT / "fieldkit" / name).is_file() for name in files)


def test_every_link_in_the_manual_leads_to_a_page_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("fieldkit/models/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_no_public_class_name_is_defined_twice():
    names = Counter(
        node.name
        for path in ROOT.glob("fieldkit/**/*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_wheel_is_given_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "fieldkit").rglob("__init__.py")}
    assert {".".join(folder.parts) for folder in folders} <= set(listed)
