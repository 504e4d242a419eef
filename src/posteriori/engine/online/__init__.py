"""Learning and predicting one row at a time, at a cost that does not grow with the model.

Summaries are immutable, so a merge copies them, and a prediction after it estimates everything afresh. For the
common families, a running summary is changed in place instead, and scores just the cells that a row touches.
This is only ever a shortcut: whatever is unusual about a row or a model is left to the general path.
"""
