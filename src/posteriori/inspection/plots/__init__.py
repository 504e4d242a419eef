"""Figures of models, explanations and evaluations. They use neither pyplot nor its global settings."""

from posteriori.inspection.plots.model import plot_model
from posteriori.inspection.plots.waterfall import plot_waterfall

__all__ = ["plot_model", "plot_waterfall"]
