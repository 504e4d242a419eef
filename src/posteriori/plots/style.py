"""The one look of all figures: colours, names on axes, and notes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#cbd2d9"
# Okabe and Ito's colours, then three of Paul Tol's. Both sets are made for colour-blind readers.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#332288", "#999933", "#882255", "#555555",
)  # fmt: skip
BLUE, ORANGE, RED = PALETTE[0], PALETTE[1], PALETTE[5]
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


def shorten(name: object, longest: int = 36) -> str:
    """On one line, and cut in the middle, since long names often differ only at the end."""
    text = " ".join(str(name).split())
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def column_title(name: object) -> str:
    return name if isinstance(name, str) else f"column {name}"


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


def note(ax: Axes, text: str) -> None:
    """Add a remark in the top right corner, under any that are already there."""
    earlier = sum(own.get_gid() == "note" for own in ax.texts)
    backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    ax.annotate(
        text, (1, 1), (-2, -2 - 11 * earlier), "axes fraction", "offset points",
        ha="right", va="top", size=8, color=MUTED, bbox=backing, gid="note", in_layout=False,
    )  # fmt: skip
