"""Gather what Sphinx reads in one folder, so that the pages themselves stay plain Markdown.

    python -m docs.tools.stage  # into build/source

The pictures are drawn afresh. The notebooks keep their stored outputs, since the tests run them.
"""

import base64
import re
import shutil

import nbformat

from docs.tools import api
from docs.tools.pages import DOCS, NOTEBOOKS, PAGES, ROOT, draw

# A link that starts a row of a table or an item of a list.
ENTRY = re.compile(r"^[|-] \[([^\]]+)\]\(([\w/-]+)\.(?:md|ipynb)\)", re.M)


def toctree(entries, caption=None):
    options = [":hidden:", *([f":caption: {caption}"] if caption else [])]
    return "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""])


def with_contents(text):
    """The pages that each section lists become a group in the sidebar."""
    for section in text.split("\n## ")[1:]:
        entries = [f"{title} <{target}>" for title, target in ENTRY.findall(section)]
        text += toctree(entries, caption=section.partition("\n")[0])
    return text


def with_thumbnails(text):
    return re.sub(r"- \[(.+)\]\((.+)\.ipynb\)\.", r"- [![](\2.png) **\1**](\2.ipynb)", text)


def stage_page(page, folder):
    text = page.read_text("utf-8").replace("](../notebooks/", "](notebooks/")
    if page.stem == "index":
        parts = ["Tutorial <tutorial>", "Guide <guide>", "Gallery <gallery>", "API <api/index>"]
        text = text.replace("| API reference |", "| [API reference](api/index.rst) |")
        text += toctree([*parts, "bibliography"])
    elif page.stem == "guide":
        text = with_contents(text)
    elif page.stem == "gallery":
        text = with_thumbnails(with_contents(text))
    (folder / page.name).write_text(text, "utf-8")


def stage_notebook(path, folder):
    """Copy a notebook, and its first figure as its thumbnail."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("](../docs/", "](../")
    outputs = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
    for data in outputs:
        if data.get("text/latex", "").count("$$") > 2:  # MyST-NB would read them as one formula
            data["text/markdown"] = data.pop("text/latex")
    nbformat.write(notebook, folder / path.name)
    figure = next(data["image/png"] for data in outputs if "image/png" in data)
    (folder / f"{path.stem}.png").write_bytes(base64.b64decode(figure))


def stage(folder):
    shutil.rmtree(folder, ignore_errors=True)
    for name in "figures", "notebooks":
        (folder / name).mkdir(parents=True)
    for page in PAGES:
        draw(page, folder / "figures")
        if page.parent == DOCS:
            stage_page(page, folder)
    for path in NOTEBOOKS:
        stage_notebook(path, folder / "notebooks")
    api.write(folder / "api")


if __name__ == "__main__":
    stage(ROOT / "build/source")
