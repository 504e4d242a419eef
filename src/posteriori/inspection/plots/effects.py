"""The panels that show what one column or one pair says about the class, when nothing else is known."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit, logit

from posteriori.engine.fitted import FittedModel
from posteriori.evidence.shape import IMPOSSIBLE, CycleEvidence
from posteriori.inspection.drift.training import TrainingRows
from posteriori.inspection.explanation.wording import class_title, column_title, factor_text, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.panel import Panel
from posteriori.inspection.plots.probing import cycle_evidence, evidence_given, posterior_given, term_given
from posteriori.inspection.plots.variables import Nominal, Numeric, Variable
from posteriori.runtime.records import Array

_Z_95 = 1.96
_RUG_ROWS = 600  # more would merge into one bar
_MOST_CYCLE_TICKS = 8
_PAIR_GRID = 100  # finer than the ranges of any pair
_NARROWEST, _WIDEST = np.log(2.2), np.log(2000)  # the reach of an axis of odds, to show at least ×2 and ÷2


def margin_of_error(model: FittedModel, variable: Variable, positions: Array) -> Array | None:
    """For two classes, half the width of a pointwise 95% interval for a column's log odds, by the delta method."""
    if len(model.classes) != 2:
        return None
    rows = model.class_weight * TrainingRows(model).share_known(variable.name)
    noise = variable.noise(positions, rows.clip(1))
    return None if noise is None else _Z_95 * np.sqrt(noise.sum(axis=1))


def draw_posterior(panel: Panel, variable: Variable) -> None:
    """The probability of each class or, of two, that of the positive one with its uncertainty."""
    model, x = panel.model, variable.fine_grid()
    proba = posterior_given(model, {variable.name: variable.values(x)})
    if len(model.classes) == 2:
        top = _draw_positive(panel, variable, x, proba[:, model.decision.positive])
        ylabel = f"probability of {shorten(class_title(model.positive_label), 18)}"
    else:
        top, ylabel = _draw_all_classes(panel, variable, x, proba), "probability"
    panel.ax.set_ylim(0, top)
    if isinstance(variable, Numeric):
        _draw_rug(panel, variable, top)
    panel.frame(variable, ylabel)


def _draw_positive(panel: Panel, variable: Variable, x: Array, proba: Array) -> float:
    """Returns the top of the axis, which is low enough to show the chances of a rare class."""
    ax, decision = panel.ax, panel.model.decision
    assert decision.positive is not None
    colour, margin = style.colour(decision.positive), margin_of_error(panel.model, variable, x)
    band = None if margin is None else expit(logit(proba) + np.outer([-1, 1], margin))
    if isinstance(variable, Nominal):
        errors = None if band is None else np.abs(band - proba)
        ax.bar(x, proba, 0.75, yerr=errors, color=colour, error_kw={"ecolor": style.ink(), "lw": 1})
    else:
        panel.curve(x, proba, decision.positive)
        if band is not None:
            ax.fill_between(x, band[0], band[1], color=colour, alpha=0.2, linewidth=0, gid="band")
    prior = panel.model.prior[decision.positive]
    ax.axhline(prior, color=style.MUTED, linestyle=":", linewidth=1, zorder=1)
    return min(1.02, 1.3 * max(np.nan_to_num(proba).max(), prior)) or 1


def _draw_all_classes(panel: Panel, variable: Variable, x: Array, proba: Array) -> float:
    if isinstance(variable, Nominal):
        bottoms = proba.cumsum(axis=1) - proba
        for label, (heights, bottom) in enumerate(zip(proba.T, bottoms.T, strict=True)):
            panel.ax.bar(x, heights, 0.75, bottom, color=style.colour(label), edgecolor="white", lw=0.5)
        return 1
    panel.curves(x, proba)
    if panel.has_few_classes:
        return 1.02
    return 1.05 * np.nan_to_num(proba).max() or 1  # among many classes none may come near 1


def _draw_rug(panel: Panel, variable: Numeric, top: float) -> None:
    panel.ax.set_ylim(-0.08 * top, top)
    if panel.sample is not None:
        rows = panel.sample.fair(_RUG_ROWS)
        x = variable.positions(panel.sample.table)[rows]
        colours = [style.colour(label) for label in panel.sample.truth[rows].tolist()]
        panel.ax.vlines(x, -0.07 * top, -0.03 * top, colours, linewidth=0.8, alpha=0.6)


def draw_evidence(panel: Panel, variable: Numeric) -> None:
    """The factor by which each value multiplies the odds of each class or, of two, the positive one."""
    model, x = panel.model, variable.fine_grid()
    evidence, positive = evidence_given(model, {variable.name: x}), model.decision.positive
    if len(model.classes) == 2 and positive is not None:
        curve, margin = evidence[:, positive], margin_of_error(model, variable, x)
        panel.curve(x, curve, positive)
        if margin is not None:
            colour = style.colour(positive)
            panel.ax.fill_between(
                x, curve - margin, curve + margin, color=colour, alpha=0.2, lw=0, gid="band"
            )
    else:
        panel.curves(x, evidence)
    _odds_axis(panel.ax, np.abs(np.nan_to_num(evidence, posinf=_WIDEST, neginf=_WIDEST)).max())


def draw_cycle(panel: Panel, cycle: CycleEvidence) -> None:
    """The same for the hours, the weekdays or the seasons of a date."""
    ax, evidence, x = panel.ax, cycle_evidence(panel.model, cycle), np.arange(len(cycle.ranges))
    positive = panel.model.decision.positive
    if len(panel.model.classes) == 2 and positive is not None:
        ax.bar(x, evidence[:, positive], 0.75, color=style.colour(positive))
    else:
        panel.curves(x, evidence)
    _odds_axis(ax, np.abs(evidence).max())
    step = -(-len(x) // _MOST_CYCLE_TICKS)
    starts = [text.partition(" to ")[0] for text in cycle.ranges[::step]]
    ax.set_xticks(x[::step], starts, rotation=30, ha="right", rotation_mode="anchor")
    ax.set_xlabel(f"{cycle.part} of {shorten(column_title(cycle.column))}")


def _odds_axis(ax: Axes, strongest: float) -> None:
    reach = float(np.clip(1.15 * strongest, _NARROWEST, _WIDEST))
    factors: tuple[float, ...] = (1.5, 2, 3)
    if reach > np.log(5):
        factors = (10, 100, 1000) if reach > np.log(100) else (3, 10, 30)
    texts = [*(f"÷{factor:,}" for factor in factors), "1", *(f"×{factor:,}" for factor in factors)]
    ax.set_yticks([*-np.log(factors), 0, *np.log(factors)], texts)
    ax.axhline(0, color=style.FAINT, linewidth=1, zorder=0)
    ax.set(ylim=(-reach, reach), ylabel="odds")


def draw_pair(panel: Panel, across: Variable, up: Variable) -> None:
    """A pair's own term, tinted by the class that it favours, more deeply where it leads the next by more."""
    x, y = np.meshgrid(across.grid(_PAIR_GRID), up.grid(_PAIR_GRID))
    known = {across.name: across.values(x.ravel()), up.name: up.values(y.ravel())}
    evidence = np.maximum(term_given(panel.model, (across.name, up.name), known), IMPOSSIBLE)
    second, best = np.sort(evidence, axis=1)[:, -2:].T
    lead = best - second
    tints = style.tints(evidence.argmax(axis=1), 0.9 * lead / (lead.max() or 1)).reshape(*x.shape, -1)
    extent = *across.span, *up.span
    panel.ax.imshow(tints, extent=extent, origin="lower", aspect="auto", interpolation="nearest")
    across.label(panel.ax.xaxis)
    up.label(panel.ax.yaxis)
    style.note(panel.ax, f"the deepest tint is {factor_text(lead.max())}")
