"""Write the API reference: a page for each public module, class and function."""

import inspect
from functools import cache, cached_property
from importlib import import_module

import rmtsym

# In the order of the reference. A name that several modules export belongs to the first.
SECTIONS = {
    "rmtsym.laws": "Laws",
    "rmtsym.matrices": "Matrix expressions and theorems",
    "rmtsym.planar": "The complex plane",
    "rmtsym.ensembles": "Ensembles",
    "rmtsym.covariance": "Covariance models",
    "rmtsym.spikes": "Spikes and detection",
    "rmtsym.tracy_widom": "Tracy–Widom",
    "rmtsym.inference": "Inference",
    "rmtsym.activations": "Activations",
    "rmtsym.models": "Models",
    "rmtsym.estimators": "Estimators",
    "rmtsym.verification": "Verification",
    "rmtsym.testing": "Testing",
    "rmtsym.plotting": "Plots",
    "rmtsym": "Errors",
}


@cache
def public_names():
    """For each module, its objects under the shortest names that reach them."""
    sections, seen = {}, set()
    for path in SECTIONS:
        module, sections[path] = import_module(path), {}
        for name in sorted(module.__all__, key=str.lower):
            own = getattr(module, name)
            if not inspect.ismodule(own) and id(own) not in seen:
                seen.add(id(own))
                is_at_top = name in rmtsym.__all__ and getattr(rmtsym, name) is own
                sections[path][f"{'rmtsym' if is_at_top else path}.{name}"] = own
    return sections


def public_bases(cls):
    """The public classes that a class inherits from, by their names."""
    everything = {path: own for names in public_names().values() for path, own in names.items()}
    return {path: own for path, own in everything.items() if any(own is b for b in cls.__mro__[1:])}


def members(cls):
    """The directive for each public method and property of ours that has no other page."""
    elsewhere = {base for public in public_bases(cls).values() for base in public.__mro__}
    found = {}
    for base in cls.__mro__:
        if base in elsewhere or not base.__module__.startswith("rmtsym"):
            continue
        for name, member in vars(base).items():
            if name.startswith("_") or inspect.getattr_static(cls, name) is not member:
                continue
            if isinstance(member, property | cached_property):
                found[name] = "autoproperty"
            elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
                found[name] = "automethod"
    return dict(sorted(found.items()))


def heading(title, rule="="):
    return f"{title}\n{rule * len(title)}\n\n"


def listing(directive, entries, *options):
    return "\n".join([f".. {directive}::", *(f"   {x}" for x in (*options, "", *entries))]) + "\n\n"


def file_name(path, own):
    """`Sphericity` and `sphericity` need two files on a disk that ignores case."""
    return f"{path}-class" if inspect.isclass(own) else path


def object_page(path, own):
    module, _, name = path.rpartition(".")
    text = heading(name) + f".. currentmodule:: {module}\n\n"
    if inspect.isfunction(own):
        return text + f".. autofunction:: {name}\n"
    if not inspect.isclass(own):
        return text + f".. py:data:: {name}\n\n   {instance_text(own)}\n"
    text += f".. {'autoexception' if issubclass(own, Exception) else 'autoclass'}:: {name}\n\n"
    for base in public_bases(own):
        text += f"It is a :class:`~{base}`, and can do all that one can.\n\n"
    if found := members(own):
        text += heading("Methods and properties", "-")
        text += listing("autosummary", [f"~{name}.{member}" for member in found], ":nosignatures:")
        text += "".join(f".. {kind}:: {name}.{member}\n\n" for member, kind in found.items())
    return text


def instance_text(own):
    if isinstance(own, rmtsym.Activation):
        return "A ready :class:`~rmtsym.Activation`. :doc:`/activations` has its formula."
    return "The type of a parameter of a :class:`~rmtsym.models.Model`."


def write(folder):
    folder.mkdir(parents=True)
    index = heading("API reference") + "The manual writes ``rmt`` for ``rmtsym``.\n\n"
    for module, objects in public_names().items():
        documented = [
            p for p, own in objects.items() if inspect.isfunction(own) or inspect.isclass(own)
        ]
        table = listing("autosummary", documented, ":nosignatures:")
        if values := [path for path in objects if path not in documented]:
            table += "Also " + ", ".join(f":data:`~{path}`" for path in values) + ".\n\n"
        files = [file_name(path, own) for path, own in objects.items()]
        page = heading(SECTIONS[module]) + f".. py:module:: {module}\n\n.. currentmodule:: None\n\n"
        page += table + listing("toctree", files, ":hidden:")
        (folder / f"{module}.rst").write_text(page, "utf-8")
        for name, (path, own) in zip(files, objects.items(), strict=True):
            (folder / f"{name}.rst").write_text(object_page(path, own), "utf-8")
        index += heading(SECTIONS[module], "-") + table
    (folder / "index.rst").write_text(index + listing("toctree", SECTIONS, ":hidden:"), "utf-8")
