"""A fitted model as one SQL query. ``docs/sql.md`` describes it."""

from posteriori.export.sql.query import select_predictions

__all__ = ["select_predictions"]
