"""Sphinx's settings. `make docs` gathers the sources in build/source, and builds build/html."""

import re

from docutils import nodes
from sphinx.addnodes import pending_xref

import rmtsym
from docs.tools.api import public_names

project = "rmtsym"
version = release = rmtsym.__version__

extensions = [
    "myst_nb",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
]

myst_enable_extensions = ["amsmath", "dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"

default_role = "py:obj"
autodoc_typehints = "none"  # the docstrings give the types
autosummary_generate = False
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
toc_object_entries_show_parents = "hide"

copybutton_prompt_text = r">>> |\.\.\. "
copybutton_prompt_is_regexp = True

html_theme = "pydata_sphinx_theme"
html_title = "rmtsym"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
html_sidebars = {"index": [], "tutorial": [], "bibliography": []}
html_theme_options = {"secondary_sidebar_items": ["page-toc"], "show_toc_level": 2}


def spellings():
    """The ways in which a page may name a public object, with no risk of meaning a parameter."""
    found = {}
    for path in (path for objects in public_names().values() for path in objects):
        name, inner = path.rpartition(".")[2], path.removeprefix("rmtsym.")
        found[f"rmt.{inner}"] = path
        if inner != name:
            found[inner] = path
        if name[0].isupper() or "_" in name or name in ("derive", "detect", "verify"):
            found[name] = path
    return found


SPELLINGS = spellings()


def link_to_the_api(app, doctree):
    """Make `Semicircle(variance=1)` in a page a link to its reference."""
    if app.env.docname.startswith("api/"):
        return
    for code in list(doctree.findall(nodes.literal)):
        name = re.fullmatch(r"([\w.]+)(\([^()]*\))?", code.astext())
        is_plain = isinstance(code.parent, nodes.paragraph)
        if name and name[1] in SPELLINGS and is_plain:
            target = {"refdomain": "py", "reftype": "obj", "reftarget": SPELLINGS[name[1]]}
            code.replace_self(pending_xref("", code.deepcopy(), **target))


def setup(app):
    app.connect("doctree-read", link_to_the_api)
