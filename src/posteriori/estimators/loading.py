"""Opening a saved model."""

import os
from typing import Any

from posteriori.estimators import auto, discriminant, drop_in, naive
from posteriori.estimators.model import Model
from posteriori.families import distribution, histogram, kernel, loess, robust  # noqa: F401  (files name them)
from posteriori.storage import archive

_ESTIMATORS = {
    name: value
    for module in (auto, naive, drop_in, discriminant)
    for name, value in vars(module).items()
    if isinstance(value, type)
    and issubclass(value, Model)
    and value is not Model
    and not name.startswith("_")
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that ``save`` wrote. It predicts as before and can go on learning. No code is run."""
    return archive.read(path, _ESTIMATORS)
