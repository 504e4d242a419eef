"""The types that a column can have."""

from enum import StrEnum


class Kind(StrEnum):
    """What a column holds, and so how its cells are read."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    STRING = "string"
    EMPTY = "blank"  # no value seen, so it could still be anything
    OTHER = "other"  # lists, structs and the like, which no family takes
