"""Drift: how new rows differ from the training rows, judged from the summaries that a model holds."""
