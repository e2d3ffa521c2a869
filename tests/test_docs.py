"""The manual's examples print what its pages say, its links hold, and its indexes are complete."""

import pkgutil
import re
from operator import attrgetter

import nbformat
import pytest

import rmtsym as rmt
from docs.tools import api
from docs.tools.pages import DOCS, NOTEBOOKS, PAGES, ROOT, pictures, run
from rmtsym.verification._formulas import FORMULAS


def prose(path):
    """The Markdown of a page or a notebook, without its code."""
    if path.suffix == ".ipynb":
        cells = nbformat.read(path, as_version=4).cells
        return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.S)


def links(path):
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\(([\w./-]+\.\w+|(?=#))(?:#([\w-]+))?\)", prose(path))
    return [((path.parent / name).resolve() if name else path, anchor) for name, anchor in found]


def anchors(path):
    headings = re.findall(r"^#+ (.+)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert [name for name, figure in run(page) if figure.axes] == pictures(page)


@pytest.mark.parametrize(
    ("text", "message"),
    [("```pycon\n>>> 1 + 1\n3\n```", "prints something else"), ("![](figures/a.png)", "No code")],
)
def test_a_wrong_output_or_an_undrawn_picture_fails(text, message, tmp_path):
    (page := tmp_path / "wrong.md").write_text(text)
    with pytest.raises(AssertionError, match=message):
        list(run(page))


def test_each_stored_picture_is_drawn_by_one_page():
    drawn = [name for page in PAGES for name in pictures(page)]
    assert sorted(drawn) == sorted(path.name for path in DOCS.glob("figures/*"))


@pytest.mark.parametrize("path", PAGES + NOTEBOOKS, ids=lambda path: path.name)
def test_links(path):
    broken = [
        (target.name, anchor)
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_architecture_names_only_files_that_exist():
    names = quoted(prose(ROOT / "docs/architecture.md"))
    paths = [name for name in names if name.endswith(("/", ".py"))]
    folders = [ROOT, *(file.parent for file in ROOT.glob("rmtsym/**/__init__.py"))]
    assert paths
    assert [path for path in paths if not any((f / path).exists() for f in folders)] == []


def test_the_indexes_list_every_page_and_notebook():
    indexes = [ROOT / "README.md", DOCS / "index.md", DOCS / "guide.md", DOCS / "gallery.md"]
    listed = {*indexes, *(target for index in indexes for target, _ in links(index))}
    assert [path.name for path in PAGES + NOTEBOOKS if path not in listed] == []


def test_the_bibliography_has_every_citation():
    def citations(path):
        """The last word of the authors, and the year."""
        found = re.findall(r"([A-ZŚ][^\W\d]+|al\.),?\s\(?((?:19|20)\d\d)\b", prose(path))
        return {(name, year) for name, year in found if name not in ("April", "EUSIPCO", "ICML")}

    cited = set().union(*map(citations, PAGES + NOTEBOOKS))
    assert len(cited) > 100
    assert cited - citations(DOCS / "bibliography.md") == set()


def test_the_reference_has_every_public_name():
    modules = [name for _, name, _ in pkgutil.iter_modules(rmt.__path__) if name[0] != "_"]
    assert set(api.SECTIONS) == {"rmtsym", *(f"rmtsym.{name}" for name in modules)}
    documented = [own for objects in api.public_names().values() for own in objects.values()]
    assert rmt.derive in documented
    assert {"pdf": "automethod"}.items() <= api.members(rmt.Law).items()


def test_the_index_has_each_formula_once_with_its_source_function_and_check():
    rows = re.findall(r"^\| (`.*) \|$", prose(ROOT / "docs/formulas.md"), re.M)
    entries, sources, functions, checks = zip(*(row.split(" | ") for row in rows), strict=True)
    assert sorted(quoted("".join(entries))) == sorted(FORMULAS)
    assert all(sources)
    assert all(check.startswith(("ranks", "means", "potential")) for check in checks)
    for cell in functions:
        assert quoted(cell)
        assert all(callable(attrgetter(name)(rmt)) for name in quoted(cell))


@pytest.mark.parametrize(
    "package",
    [
        *("laws", "covariance", "ensembles", "estimators", "inference"),
        *("matrices", "models", "planar", "spikes"),
    ],
)
def test_the_manual_names_every_public_constructor(package):
    results = {"CovarianceLaw", "Derivation", "Detection", "Model", "Sphericity", "Spike"}
    named = set(re.findall(r"\w+", "".join(page.read_text("utf-8") for page in PAGES)))
    module = pytest.importorskip(f"rmtsym.{package}")
    assert set(module.__all__) - results - named == set()
