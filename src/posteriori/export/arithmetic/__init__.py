"""A model's arithmetic, written once for every language that it is exported to.

The formulas read like NumPy on one row. They work on ``Values``, which compute nothing, but record each
operation in a ``Writer``'s language. A new shape of evidence needs one formula in ``shapes.FORMULAS``, and a new
language needs one writer.
"""
