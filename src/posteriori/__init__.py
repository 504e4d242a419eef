"""Fast, exactly explained generative classifiers: naive Bayes of every kind, LDA and QDA."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each of these modules lists its public names in ``__all__``. The lightest come first.
_PUBLIC_MODULES = ("runtime.errors", "data.public", "families", "estimators.public")

if TYPE_CHECKING:
    from posteriori.data.public import *  # noqa: F403
    from posteriori.estimators.public import *  # noqa: F403
    from posteriori.families import *  # noqa: F403
    from posteriori.runtime.errors import *  # noqa: F403
else:
    # Names are imported on first use, so that the command line's help need not wait for scikit-learn.
    # Type checkers must not see these two functions, or they would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        if not name.startswith("_") and not _is_subpackage(name):
            for module in map(_public_module, _PUBLIC_MODULES):
                if name in module.__all__:
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module 'posteriori' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(name for module in map(_public_module, _PUBLIC_MODULES) for name in module.__all__)

    def _public_module(name: str) -> Any:
        return import_module(f"posteriori.{name}")

    def _is_subpackage(name: str) -> bool:
        """``from posteriori import cli`` asks for an attribute first, which must not import everything."""
        from importlib.util import find_spec

        return name.isidentifier() and find_spec(f"posteriori.{name}") is not None
