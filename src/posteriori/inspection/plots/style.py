"""The one look of all figures: colours, names on axes, and notes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from posteriori.inspection.explanation.wording import shorten

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#cbd2d9"
# Okabe and Ito's colours, then three of Paul Tol's. Both sets are made for colour-blind readers.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#332288", "#999933", "#882255", "#555555",
)  # fmt: skip
BLUE, RED = PALETTE[0], PALETTE[5]
NOTE_HEIGHT = 11  # points
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"


def colour(label: int) -> str:
    """A class's colour. When the palette runs out it comes round again, paler."""
    turn, at = divmod(label, len(PALETTE))
    paleness = (0, 0.45, 0.25, 0.6)[turn % 4]
    return to_hex(tuple(np.array(to_rgb(PALETTE[at])) * (1 - paleness) + paleness))


def line(label: int) -> dict[str, Any]:
    return {"color": colour(label), "linestyle": _DASHES[label // len(PALETTE) % 4], "linewidth": 1.8}


def marker(label: int) -> str:
    return _MARKERS[(label + label // len(PALETTE)) % len(_MARKERS)]


def dress(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelcolor=INK, labelsize=9)


def name_ticks(axis: Axis, names: Iterable[object], longest: int = 36) -> None:
    """Put names at 0, 1, 2 and so on, slanted if they would collide."""
    texts = [shorten(name, longest) for name in names]
    crowded = axis is axis.axes.xaxis and len(texts) * max(map(len, texts), default=0) > 36
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(range(len(texts)), texts, parse_math=False, **slant)


def number_ticks(axis: Axis, span: tuple[float, float]) -> None:
    """Each label is a whole value, since an offset in the corner would collide with the axis's name."""
    is_long = max(map(abs, span)) >= 1e5 or span[1] - span[0] < 1e-3
    axis.set_major_locator(MaxNLocator(4 if is_long else 6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(_tick_text))


def _tick_text(value: float, _: Any) -> str:
    if abs(value) >= 1e7 and float(short := f"{value:.3g}") == value:
        return short.replace("e+0", "e").replace("e+", "e")
    return f"{value:{',' * bool(abs(value) >= 10_000)}.12g}".replace("-", "−", bool(value < 0))


def notes_of(ax: Axes) -> list[Text]:
    return [own for own in ax.texts if own.get_gid() == "note"]


def note(ax: Axes, text: str) -> None:
    """Add a remark over the top right corner, above any that are already there."""
    rise = 3 + NOTE_HEIGHT * len(notes_of(ax))
    look: dict[str, Any] = {"ha": "right", "va": "bottom", "size": 8, "color": MUTED, "gid": "note"}
    ax.annotate(text, (1, 1), (0, rise), "axes fraction", "offset points", **look)
