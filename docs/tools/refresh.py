"""Redraw the pictures that are kept in the repository, and rerun the notebooks in place.

python -m docs.tools.refresh                                       # all of them
python -m docs.tools.refresh docs/laws.md notebooks/hessian.ipynb  # only these
"""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from docs.tools.pages import DOCS, NOTEBOOKS, PAGES, draw


def rerun(path):
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        resources = {"metadata": {"path": scratch}}
        client = NotebookClient(notebook, timeout=300, resources=resources, record_timing=False)
        client.execute()
    notebook.metadata.language_info = {"name": "python"}  # without the versions of one machine
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or PAGES + NOTEBOOKS:
        print(path.name, flush=True)
        if path.suffix == ".ipynb":
            rerun(path)
        else:
            draw(path, DOCS / "figures")
