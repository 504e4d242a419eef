"""Bars in order: the importance of columns, and the most telling words of a text."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.importance import telling_words
from posteriori.inspection.explanation.wording import column_title, share_text, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import Canvas
from posteriori.runtime.records import Name, Names

_MOST_WORDS = 24
_LONGEST_BAR = 30  # without smoothing, a word may be infinitely telling


def plot_importance(canvas: Canvas, ranking: pd.Series, names: Names) -> Figure:
    shares = ranking[ranking.index.isin(names)]
    ax = canvas.panel(6.8, 1 + 0.27 * len(shares))
    bars = ax.barh(range(len(shares)), shares, 0.7, color=canvas.line.get("color", style.BLUE))
    ax.bar_label(bars, [share_text(share) for share in shares], padding=3, size=8, color=style.MUTED)
    style.name_ticks(ax.yaxis, map(column_title, shares.index))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.margins(x=0.12)
    ax.set(ylim=(len(shares) - 0.4, -0.6), xlabel="share of the evidence")
    if len(shares) < len(ranking):
        ax.set_title(f"{len(shares):,} of {len(ranking):,} columns")
    return canvas.finish()


def draw_words(ax: Axes, model: FittedModel, name: Name) -> None:
    classes = model.classes.tolist()
    words = telling_words(model, name, max(1, _MOST_WORDS // len(classes))).nlargest(_MOST_WORDS, "evidence")
    words = words.sort_values("class", kind="stable")
    colours = [style.colour(classes.index(label)) for label in words["class"].tolist()]
    ax.barh(range(len(words)), words["evidence"].clip(upper=_LONGEST_BAR), 0.7, color=colours)
    style.name_ticks(ax.yaxis, words["word"], 20)
    ax.set(ylim=(len(words) - 0.4, -0.6), xlabel=f"{shorten(name, 16)}: log odds for each word")
