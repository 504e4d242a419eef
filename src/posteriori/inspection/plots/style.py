"""The one look of all figures: settings, colours, names on axes, and notes."""

import textwrap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb, to_rgba
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from posteriori.inspection.explanation.wording import one_line, shorten
from posteriori.runtime.records import Array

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
_PALENESS = (0, 0.45, 0.25, 0.6)  # of each round of the palette
_LEVEL_CHARACTERS = 42  # so many fit side by side under a panel

# Of the user's settings, these still hold. Fonts decide which scripts can be shown, and the rest are about files.
_FONTS = ("font.family", "font.serif", "font.sans-serif", "font.monospace", "font.cursive", "font.fantasy")
_OUTPUT = ("figure.dpi", "savefig.dpi", "savefig.format", "pdf.fonttype", "ps.fonttype")
_settings_lock = threading.RLock()  # matplotlib has one set of settings for all threads


@contextmanager
def house_style(*, on_dark: bool = False) -> Iterator[None]:
    """Set matplotlib's settings aside while a figure is made or drawn, and then put them back.

    Those such as ``text.usetex`` or a dark style would stop a figure, or leave it illegible.
    """
    with _settings_lock:
        kept = {name: matplotlib.rcParams[name] for name in (*_FONTS, *_OUTPUT)}  # type: ignore[index]
        text_colour = "white" if on_dark else INK
        ours = {"text.color": text_colour, "axes.labelcolor": text_colour, "svg.hashsalt": "posteriori"}
        with matplotlib.style.context(["default", kept | ours]):
            yield


def ink() -> str:
    """The colour of text and of marks that must stand out from the background."""
    return matplotlib.rcParams["text.color"]


def is_dark(ax: Axes) -> bool:
    *background, opacity = to_rgba(ax.get_facecolor())
    return bool(opacity > 0.5 and np.mean(background) < 0.5)


def colour(label: int) -> str:
    """A class's colour, or grey for -1. When the palette runs out it comes round again, paler."""
    if label < 0:
        return MUTED
    turn, position = divmod(label, len(PALETTE))
    paleness = _PALENESS[turn % len(_PALENESS)]
    return to_hex(tuple(np.array(to_rgb(PALETTE[position])) * (1 - paleness) + paleness))


def tints(labels: Array, depths: Array) -> Array:
    """The colours of classes as RGBA, from clear at a depth of 0 to full at 1."""
    colours = np.array([to_rgb(colour(label)) for label in range(labels.max() + 1)])
    return np.concatenate([colours[labels], depths[..., None]], axis=-1)


def line(label: int) -> dict[str, Any]:
    return {"color": colour(label), "linestyle": _DASHES[label // len(PALETTE) % 4], "linewidth": 1.8}


def marker(label: int) -> str:
    return _MARKERS[(label + label // len(PALETTE)) % len(_MARKERS)]


def dress(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelcolor=ink(), labelsize=9)


def name_ticks(axis: Axis, names: Iterable[object], longest: int = 36) -> None:
    """Put names at 0, 1, 2 and so on, slanted if they would collide."""
    texts = [shorten(name, longest) for name in names]
    crowded = (
        axis is axis.axes.xaxis and len(texts) * (max(map(len, texts), default=0) + 1) > _LEVEL_CHARACTERS
    )
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(range(len(texts)), texts, parse_math=False, **slant)


def wrapped(name: object, width: int, most_lines: int) -> str:
    """A long name over several lines. Only past those is it cut, in the middle."""
    text, longest = one_line(str(name)), width * most_lines
    while len(lines := textwrap.wrap(shorten(text, longest), width)) > most_lines:
        longest -= width // 4
    return "\n".join(lines)


def number_ticks(axis: Axis, span: tuple[float, float]) -> None:
    """Each label is a whole value, since an offset in the corner would collide with the axis's name."""
    is_long = max(map(abs, span)) >= 1e5 or span[1] - span[0] < 1e-3
    axis.set_major_locator(MaxNLocator(4 if is_long else 6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(_tick_text))


def _tick_text(value: float, _: Any) -> str:
    if abs(value) >= 1e7 and float(short := f"{value:.3g}") == value:
        return short.replace("e+0", "e").replace("e+", "e")
    text = f"{value:,.12g}" if abs(value) >= 10_000 else f"{value:.12g}"  # no comma, since it may be a year
    return f"−{text[1:]}" if value < 0 else text


def notes_of(ax: Axes) -> list[Text]:
    return [text for text in ax.texts if text.get_gid() == "note"]


def note(ax: Axes, text: str) -> None:
    """Add a remark over the top right corner, above any that are already there."""
    rise = 3 + NOTE_HEIGHT * len(notes_of(ax))
    look: dict[str, Any] = {"ha": "right", "va": "bottom", "size": 8, "color": MUTED, "gid": "note"}
    ax.annotate(text, (1, 1), (0, rise), "axes fraction", "offset points", **look)
