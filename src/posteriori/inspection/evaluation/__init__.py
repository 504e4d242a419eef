"""Measuring a model on rows whose classes are known."""
