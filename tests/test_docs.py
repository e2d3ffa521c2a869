"""The manual's examples print what its pages say, its links hold, and its indexes are complete."""

import doctest
import re
from operator import attrgetter
from pathlib import Path

import nbformat
import pytest
from matplotlib import pyplot

import rmtsym as rmt
from rmtsym.verification._formulas import FORMULAS

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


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
    """A page's blocks share one namespace: python blocks are run, and pycon blocks compared."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names, runner = {}, doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for language, code in re.findall(r"```(python|pycon)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), 0)
            test.globs = names
            runner.run(test, clear_globs=False)
    pyplot.close("all")
    assert runner.failures == 0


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


def test_the_readme_lists_every_page_and_notebook():
    listed = {README.resolve(), *(target for target, _ in links(README))}
    assert [path.name for path in PAGES + NOTEBOOKS if path.resolve() not in listed] == []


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
