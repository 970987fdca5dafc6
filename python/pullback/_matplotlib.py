"""Drawing a figure's panels into Matplotlib's axes, in the units of their data."""

import io
from typing import Any

import numpy as np
from matplotlib import colors, image, patches

from pullback._errors import InputError

_Pen = tuple[Any, float, bool]


def draw(panels: list[dict[str, Any]], target: Any) -> list[Any]:
    """Gives each panel one of the axes, or a part of the only one."""
    axes = list(np.ravel(target))
    if len(axes) not in (1, len(panels)) or not all(hasattr(ax, "inset_axes") for ax in axes):
        raise InputError(
            f"a figure of {len(panels)} panels cannot be drawn into {target!r:.60}",
            "give one of Matplotlib's axes, or one for each panel",
        )
    panels = sorted(panels, key=lambda panel: panel["place"])
    if len(axes) < len(panels):
        axes = _divided(axes[0], np.array([panel["place"] for panel in panels]))
    for ax, panel in zip(axes, panels):
        _draw_panel(ax, panel)
    return axes


def _divided(ax: Any, places: Any) -> list[Any]:
    ax.set_axis_off()
    height, width = 1 / (places.max(axis=0) + 1)
    return [
        ax.inset_axes(
            [(column + 0.15) * width, 1 - (row + 0.7) * height, 0.55 * width, 0.6 * height]
        )
        for row, column in places
    ]


def _draw_panel(ax: Any, panel: dict[str, Any]) -> None:
    if "png" in panel:
        ax.imshow(image.imread(io.BytesIO(panel["png"])))
        ax.set_axis_off()
        return
    for kind, *data in panel["marks"]:
        _MARKS[kind](ax, *data)
    for name in "xy":
        axis = panel[name]
        scale, width = axis["scale"]
        getattr(ax, f"set_{name}scale")(scale, **({"linear_width": width} if width else {}))
        _set_ticks(getattr(ax, f"{name}axis"), axis["ticks"])
        ax.set(**{f"{name}lim": axis["range"], f"{name}label": _plain(axis["label"])})
    # The names of classes may stand between the frame and the title.
    ax.set_title(_plain(panel["title"]), pad=20 if ax.texts else None)
    if not panel["framed"]:
        ax.set_axis_off()
    # Marks and doubts go wherever the picture goes.
    entries = [patches.Patch(color=color, label=_plain(text)) for color, text in panel["legend"]]
    notes = "\n".join(filter(None, panel["notes"]))
    if entries or notes:
        small = {"fontsize": "x-small", "title_fontsize": "x-small", "frameon": False}
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 5}
        ax.legend(handles=entries, title=_plain(notes), **small, **below)


def _set_ticks(axis: Any, ticks: list[tuple[float, str]] | None) -> None:
    if ticks is not None:
        axis.set_ticks([place for place, _ in ticks], [_plain(text) for _, text in ticks])
        axis.set_ticks([], minor=True)


def _plain(text: str) -> str:
    """Matplotlib reads what lies between dollar signs as a formula."""
    return text.replace("$", r"\$")


def _pen(pen: _Pen) -> dict[str, Any]:
    return {"color": pen[0], "linewidth": pen[1], "linestyle": "--" if pen[2] else "-"}


def _colored(ax: Any, mark: Any, scale: dict[str, Any]) -> None:
    axis = scale["axis"]
    (name, width), ends = axis["scale"], dict(zip(("vmin", "vmax"), axis["range"]))
    norm = {"linear": colors.Normalize, "log": colors.LogNorm, "asinh": colors.AsinhNorm}[name]
    mark.set_norm(norm(**ends, **({"linear_width": width} if width else {})))
    mark.set_cmap(colors.ListedColormap(scale["table"]).with_extremes(bad=scale["missing"]))
    if scale["bar"]:
        bar = ax.figure.colorbar(mark, cax=ax.inset_axes([1.03, 0, 0.04, 1]), label=axis["label"])
        _set_ticks(bar.ax.yaxis, axis["ticks"])


def _cells(ax: Any, values: Any, x: Any, y: Any, **how: Any) -> Any:
    how |= {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    return ax.imshow(np.swapaxes(values, 0, 1), extent=(*x, *y), **how)


def _columns(points: Any) -> Any:
    return np.reshape(points, (-1, 2)).T


def _spans(spans: Any) -> tuple[Any, ...]:
    return [x for x, _ in spans], *_columns([ends for _, ends in spans])


def _dots(ax: Any, points: Any, radius: float, **how: Any) -> Any:
    return ax.scatter(*_columns(points), s=(2 * radius) ** 2, linewidths=0, **how)


def _shape(ax: Any, points: Any, fill: Any, pen: _Pen | None) -> None:
    outline = {"edgecolor": pen[0], "linewidth": pen[1]} if pen else {}
    ax.add_patch(patches.Polygon(points, facecolor=fill or "none", **outline))


_MARKS: dict[str, Any] = {
    "heatmap": lambda ax, values, x, y, scale: _colored(ax, _cells(ax, values, x, y), scale),
    "picture": _cells,
    "veil": lambda ax, cells, x, y, color: _cells(ax, cells[..., None] * np.array(color), x, y),
    "line": lambda ax, points, pen: ax.plot(*_columns(points), **_pen(pen)),
    "band": lambda ax, spans, color: ax.fill_between(*_spans(spans), color=color, linewidth=0),
    "bars": lambda ax, spans, pen: ax.vlines(*_spans(spans), **_pen(pen)),
    "shape": _shape,
    "text": lambda ax, at, text, color: ax.text(
        *at, _plain(text), c=color, ha="center", va="center"
    ),
    "dots": lambda ax, points, radius, color: _dots(ax, points, radius, color=color),
    "colored_dots": lambda ax, points, radius, values, scale: _colored(
        ax, _dots(ax, points, radius, c=values, plotnonfinite=True), scale
    ),
}
