"""Bars in order: the importance of columns, and the most telling words of a text."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from posteriori.explanation.importance import importances, telling_words
from posteriori.models.fit import Fit
from posteriori.plots import style
from posteriori.plots.canvas import Canvas
from posteriori.runtime.records import Name, Names

_MOST_WORDS = 14


def ranked(fit: Fit) -> pd.Series:
    """The importance of the columns that the model reads, from the highest down."""
    read = {name for evidence in fit.scorer.evidence for name in evidence.columns} - fit.left_out.keys()
    shares = importances(fit)
    return shares[[name in read for name in shares.index]].sort_values(ascending=False, kind="stable")


def plot_importance(canvas: Canvas, ranking: pd.Series, names: Names) -> Figure:
    shares = ranking[ranking.index.isin(names)]
    ax = canvas.panel(6.8, 1 + 0.27 * len(shares))
    bars = ax.barh(range(len(shares)), shares, 0.7, color=canvas.line.get("color", style.BLUE))
    ax.bar_label(bars, [share_text(share) for share in shares], padding=3, size=8, color=style.MUTED)
    style.name_ticks(ax.yaxis, map(style.column_title, shares.index))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.margins(x=0.12)
    ax.set(ylim=(len(shares) - 0.4, -0.6), xlabel="share of the evidence")
    if len(shares) < len(ranking):
        ax.set_title(f"{len(shares):,} of {len(ranking):,} columns")
    return canvas.finish()


def share_text(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def best_words(fit: Fit, name: Name, each: int) -> pd.DataFrame:
    """Several terms may weigh one word, so repeats are dropped."""
    words = telling_words(fit, name, 4 * each).drop_duplicates(["class", "word"])
    return words.groupby("class").head(each)


def draw_words(ax: Axes, fit: Fit, name: Name) -> None:
    classes = fit.scorer.classes.tolist()
    words = best_words(fit, name, max(1, _MOST_WORDS // len(classes))).nlargest(_MOST_WORDS, "evidence")
    words = words.sort_values("class", kind="stable")
    colours = [style.colour(classes.index(label)) for label in words["class"].tolist()]
    ax.barh(range(len(words)), words["evidence"], 0.7, color=colours)
    style.name_ticks(ax.yaxis, words["word"], 20)
    ax.set(ylim=(len(words) - 0.4, -0.6), xlabel=f"{style.shorten(name, 22)}: log odds for each word")
