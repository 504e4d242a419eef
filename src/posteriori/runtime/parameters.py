"""scikit-learn's protocol for parameters, for objects that must be usable without importing it."""

import inspect
from functools import cache
from typing import Any, Self

from posteriori.runtime.errors import ParameterError, listing


class Parametrised:
    """An object whose constructor only stores its arguments, so that it can be cloned and tuned."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the settings.

        Parameters
        ----------
        deep : bool, default=True
            Also give the settings of any setting that has its own, as ``outer__inner``.

        Returns
        -------
        dict
            The value of each of the constructor's parameters.
        """
        params = {name: getattr(self, name) for name in _defaults(type(self).__init__)}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{inner}": setting for inner, setting in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change some settings.

        Parameters
        ----------
        **params
            New values, named as ``get_params`` names them.

        Returns
        -------
        self
            This object.
        """
        known = _defaults(type(self).__init__)
        for path, value in sorted(params.items()):  # so that "outer" is set before "outer__inner"
            name, _, inner = path.partition("__")
            if name not in known:
                raise ParameterError(
                    f"Invalid parameter {name!r} for {type(self).__name__}, which takes {listing(known, 20)}."
                )
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = [f"{name}={value!r}" for name, value in changed_params(self).items()]
        return f"{type(self).__name__}({', '.join(changed)})"


def changed_params(holder: Parametrised) -> dict[str, Any]:
    """The settings that differ from their defaults."""
    defaults = _defaults(type(holder).__init__)
    settings = holder.get_params(deep=False)
    return {name: value for name, value in settings.items() if repr(value) != repr(defaults[name])}


@cache
def _defaults(constructor: Any) -> dict[str, Any]:
    """The default of each named parameter, in alphabetical order."""
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return {one.name: one.default for one in sorted(named, key=lambda one: one.name)}
