"""Read the manual's pages, run their examples, and draw their pictures.

The blocks of a page share one namespace. A picture is the figure that the code above it drew last.
The README draws none: it borrows the picture of a page.
"""

import contextlib
import doctest
import io
import re
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))

STEP = re.compile(r"```(python|pycon)\n(.*?)```|!\[[^\]]*\]\(figures/([\w-]+\.png)\)", re.S)
DPI = 110
COLOURS = 128  # enough for a plot, in a third of the bytes


def pictures(page):
    """The file names of a page's pictures."""
    return [name for _, _, name in STEP.findall(page.read_text("utf-8")) if name]


def run(page):
    """Run the python blocks and check the pycon blocks. Yield each picture's name and figure."""
    names, runner = {}, doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    try:
        for language, code, picture in STEP.findall(page.read_text("utf-8")):
            if picture:
                assert pyplot.get_fignums(), f"No code in {page.name} draws {picture}."
                yield picture, pyplot.gcf()
                pyplot.close("all")
            elif language == "python":
                exec(compile(code, page.name, "exec"), names)
            else:
                test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), 0)
                test.globs = names
                runner.run(test, clear_globs=False)
                assert not runner.failures, f"An example in {page.name} prints something else."
    finally:
        pyplot.close("all")


def save(figure, path):
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=DPI)
    image = Image.open(buffer).convert("RGB")
    image.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def draw(page, folder):
    """Save a page's pictures in the folder. The examples after the last one are not run."""
    pyplot.switch_backend("agg")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.path.insert(0, scratch)  # for the examples that write a module and import it
        with contextlib.closing(run(page)) as steps:
            for _ in pictures(page):
                name, figure = next(steps)
                save(figure, folder / name)
        sys.path.remove(scratch)
