"""Several subjects on one axes, each with a colour and a name of its own."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count, cycle
from typing import TYPE_CHECKING

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym.plotting._axes import THEORY, add_legend, set_title, wrapped
from rmtsym.plotting._titles import Title

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

PALETTE = THEORY, "#2166ac", "#1b7837", "#e08214", "#762a83", "#35978f", "#8c510a", "#4d4d4d"
_DASHES = "solid", "dashed", "dotted", "dashdot"  # for the curves of a subject in one colour
_TINT = 0.3  # the opacity of a histogram, which must not hide another
_NAME_WIDTH = 56  # the characters in a line of the legend


@dataclass
class Layer:
    """What one call of `plot` drew, with the label and the colour that it was given, if any."""

    title: Title
    label: str | None
    color: ColorType | None
    artists: list[Artist]
    limits: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)
    captions: dict[Artist, str] = field(default_factory=dict)  # its entries in a legend, if alone

    @property
    def curves(self) -> list[Artist]:
        """What stands for the subject in a legend: its curves, or else its last mark."""
        from matplotlib.lines import Line2D

        lines = [a for a in self.captions if isinstance(a, Line2D) and a.get_linestyle() != "None"]
        return [*lines] or [*self.captions][-1:] or self.artists[:1]


def require_style(label: object, color: object) -> None:
    from matplotlib.colors import is_color_like

    if label is not None and not isinstance(label, str):
        raise InvalidTypeError(f"label must be a string, got {shown(label)}. Pass str(label).")
    if color is not None and not is_color_like(color):
        raise InvalidValueError(
            f"color must be one of matplotlib's colours, such as 'green', 'C1' or '#b2182b', "
            f"got {shown(color)}."
        )


def add_layer(ax: Axes, layer: Layer) -> None:
    """Finish the axes for what was just drawn, and for any subjects that were there before."""
    labels = {artist: str(artist.get_label()) for artist in layer.artists}
    layer.captions = {a: own for a, own in labels.items() if own and not own.startswith("_")}
    layer.limits = {("x", ax.get_xscale()): ax.get_xlim(), ("y", ax.get_yscale()): ax.get_ylim()}
    # The axes keep the list, so that it goes when they do. Clearing them takes the artists away.
    present = set(ax.get_children())
    layers = [own for own in vars(ax).get("_rmtsym_layers", []) if present & set(own.artists)]
    vars(ax)["_rmtsym_layers"] = layers = [*layers, layer]
    is_shared = len(layers) > 1
    for own, name in zip(layers, _names(layers), strict=True):
        if is_shared and own.color is None and len(own.curves) == 1:
            own.color = _unused_colour(layers)
        if own.color is not None:
            _paint(own, own.color)
        if is_shared or own.label:
            _sign(own, name, is_shared)
    if is_shared:
        _show_all(ax, layers)
    set_title(ax, "; ".join(str(own.title) for own in layers))
    curves = [curve for own in layers if is_shared or own.label for curve in own.curves]
    add_legend(ax, [a for own in layers for a in own.artists], [a for a in curves if a in present])


def _names(layers: list[Layer]) -> list[str]:
    """The labels, or else the titles, which are numbered where they would be alike.

    A title loses the parameters that all the subjects have in common.
    """
    common = set.intersection(*(set(layer.title.parameters) for layer in layers))
    names: list[str] = []
    for layer in layers:
        distinct = tuple(own for own in layer.title.parameters if own not in common)
        title = wrapped(str(Title(layer.title.name, distinct)), _NAME_WIDTH)
        numbered = (f"{title} ({k})" if k > 1 else title for k in count(1))
        names.append(layer.label or next(name for name in numbered if name not in names))
    return names


def _unused_colour(layers: list[Layer]) -> ColorType:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    used = [to_hex(layer.color) for layer in layers if layer.color is not None]
    spare = colormaps["turbo"](len(used) * 0.618 % 1)  # golden steps never come back to a place
    return next((colour for colour in PALETTE if colour not in used), spare)


def _paint(layer: Layer, color: ColorType) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    for artist in layer.artists:
        if isinstance(artist, Patch):
            artist.set(facecolor=color, alpha=_TINT)
        elif isinstance(artist, Line2D | LineCollection):
            artist.set_color(color)
            if isinstance(artist, Line2D) and artist.get_marker() == "o":
                artist.set_markerfacecolor("none")  # a simulated point must not hide the theory
    for curve, dashes in zip(layer.curves, cycle(_DASHES)) if len(layer.curves) > 1 else ():
        curve.set(linestyle=dashes)


def _sign(layer: Layer, name: str, is_shared: bool) -> None:
    """Put the name on the curves. Among other subjects, the colour speaks for the other marks."""
    for artist in layer.captions if is_shared else ():
        artist.set_label(f"_{layer.captions[artist]}")
    for curve in (curves := layer.curves):
        curve.set_label(name if len(curves) == 1 else f"{name}: {layer.captions[curve]}")


def _show_all(ax: Axes, layers: list[Layer]) -> None:
    """Widen the view to that of each subject."""
    for key in layers[-1].limits:
        views = [layer.limits[key] for layer in layers if key in layer.limits]
        if all(low < high for low, high in views):
            setter = getattr(ax, f"set_{key[0]}lim")
            setter(min(low for low, _ in views), max(high for _, high in views), auto=None)
