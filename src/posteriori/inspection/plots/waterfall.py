"""One row's evidence, as steps from the prior to the prediction."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.special import logsumexp

from posteriori.evidence.shape import IMPOSSIBLE
from posteriori.inspection.explanation.explanation import Explanation
from posteriori.inspection.explanation.importance import check_top
from posteriori.inspection.explanation.wording import class_title, counted, share_text, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import CHARACTER_WIDTH, Key, drawing
from posteriori.inspection.plots.rows import cutoff_log_odds
from posteriori.inspection.plots.sample import position_of
from posteriori.inspection.plots.variables import padded

_NAME_WIDTH = 48  # characters on a line
_NAME_LINES = 3
_BAR_HEIGHT = 0.66
_NO_INTERCEPT = 1e-9  # anything less is rounding


class _Bar(NamedTuple):
    text: str
    log_odds: float
    colour: str


def plot_waterfall(explanation: Explanation, row: Any, top: int, **options: Any) -> Figure:
    check_top(top)
    row = position_of(row, explanation.index, len(explanation))
    winner = int(explanation.contest[0][row])
    side, other_side = _sides(explanation, row)
    names = {label: shorten(class_title(explanation.classes.item(label)), 22) for label in (side, other_side)}
    keys: list[Key] = [(Patch(color=style.colour(label)), f"toward {name}") for label, name in names.items()]

    with drawing(**options) as canvas:
        steps = [
            *_first_steps(explanation, side, other_side),
            *_terms(explanation, row, top, side, other_side),
        ]
        total = f"total: {share_text(explanation.proba[row, side])} {names[side]}"
        texts = [
            style.wrapped(text, _NAME_WIDTH, _NAME_LINES) for text in (*(step.text for step in steps), total)
        ]
        longest_line = max(len(line) for text in texts for line in text.splitlines())
        most_lines = max(len(text.splitlines()) for text in texts)
        ax = canvas.panel(5.2 + CHARACTER_WIDTH * longest_line, 1.3 + (0.18 + 0.13 * most_lines) * len(texts))

        cutoff = _cutoff(explanation, row, side, other_side)
        _draw_steps(ax, steps, cutoff or 0.0)
        ax.set_yticks(range(len(texts)), texts, parse_math=False)
        ax.axvline(0, color=style.FAINT, linewidth=1, zorder=0)
        if cutoff is not None:
            look = {"color": style.RED, "linestyle": "--", "linewidth": 1.2, **canvas.line}
            ax.axvline(cutoff, zorder=0.5, gid="cutoff", **look)
            keys.append((Line2D([], [], **look), _cutoff_text(explanation)))

        confidence = share_text(explanation.proba[row, winner])
        ax.set_title(f"Row {shorten(explanation.index[row], 20)}: {names[winner]} ({confidence})")
        ax.set_xlabel(f"log odds of {names[side]} against {names[other_side]}")
        return canvas.finish(keys)


def _sides(explanation: Explanation, row: int) -> tuple[int, int]:
    """The predicted class and its rival, with the positive class first if it is one of them."""
    winner, rival = (int(labels[row]) for labels in explanation.contest)
    return (rival, winner) if rival == explanation.model.decision.positive else (winner, rival)


def _first_steps(explanation: Explanation, side: int, other_side: int) -> list[_Bar]:
    """The prior, and then whatever else the model adds before it reads a column."""
    prior = explanation.model.prior
    with np.errstate(divide="ignore"):
        log_prior = np.maximum(np.log(prior), IMPOSSIBLE)
    baseline = np.maximum(explanation.baseline, IMPOSSIBLE)
    prior_odds = log_prior[side] - log_prior[other_side]
    intercept = baseline[side] - baseline[other_side] - prior_odds
    name = shorten(class_title(explanation.classes.item(side)), 22)
    steps = [_Bar(f"prior: {share_text(prior[side])} {name}", prior_odds, style.MUTED)]
    if abs(intercept) > _NO_INTERCEPT:
        steps.append(_Bar("intercept", intercept, style.MUTED))
    return steps


def _terms(explanation: Explanation, row: int, top: int, side: int, other_side: int) -> list[_Bar]:
    terms = explanation.strongest(max(1, len(explanation.terms)), slice(row, row + 1))
    pulls = terms["pull"].to_numpy() * (1 if side == explanation.contest[0][row] else -1)
    shown = list(zip(terms["text"][:top], pulls[:top], strict=True))
    if len(terms) > top:
        shown.append((counted(len(terms) - top, "other term"), pulls[top:].sum()))
    return [_Bar(text, pull, style.colour(side if pull > 0 else other_side)) for text, pull in shown]


def _cutoff(explanation: Explanation, row: int, side: int, other_side: int) -> float | None:
    """The log odds between the two sides at which the decision turns, if that is one number."""
    decision, scores = explanation.model.decision, explanation.scores[row]
    if decision.is_likeliest:
        return 0.0
    if len(scores) == 2:
        return cutoff_log_odds(decision)
    if decision.threshold is None or side != decision.positive:
        return None
    # The threshold is on the odds against all the other classes, of which the other side is only a part.
    return cutoff_log_odds(decision) + logsumexp(np.delete(scores, side)) - scores[other_side]


def _cutoff_text(explanation: Explanation) -> str:
    decision = explanation.model.decision
    is_tie = decision.is_likeliest and len(explanation.classes) != 2
    return "equally likely" if is_tie else f"cut-off: {share_text(decision.cutoff)}"


def _draw_steps(ax: Axes, steps: list[_Bar], cutoff: float) -> None:
    """Each bar starts where the one above ends, and the last is their total."""
    pulls = np.array([step.log_odds for step in steps])
    ends = np.cumsum(pulls)
    widths, starts, y = np.append(pulls, ends[-1]), np.append(ends - pulls, 0), np.arange(len(steps) + 1)
    ax.barh(y, widths, _BAR_HEIGHT, starts, color=[*(step.colour for step in steps), style.ink()])
    ax.vlines(ends, y[:-1] - _BAR_HEIGHT / 2, y[1:] + _BAR_HEIGHT / 2, style.MUTED, linewidth=0.7)
    for place, width, right in zip(y, widths, np.maximum(starts, starts + widths), strict=True):
        text = f"{width:+.2f}" if abs(width) < 1000 else f"{width:+.3g}"
        ax.annotate(text, (right, place), (4, 0), textcoords="offset points", va="center", size=8)
    low, high = padded((min(0, cutoff, ends.min()), max(0, cutoff, ends.max())), 0.03)
    room_for_text = 0.14 * (high - low)
    ax.set(xlim=(low, high + room_for_text), ylim=(len(y) - 0.4, -0.6))
    style.number_ticks(ax.xaxis, (low, high))
