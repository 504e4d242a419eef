"""Models and families written as text, such as ``histogram(edges=[18, 65])``. They are parsed, never run."""

import ast
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import posteriori as po
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.mentions import mention

if TYPE_CHECKING:
    from posteriori.estimators.model import Model

Made = TypeVar("Made")

# The public name of each estimator, by its name on the command line.
ESTIMATORS = {
    "auto": "AutoBayes",
    "naive": "NaiveBayes",
    "scorecard": "Scorecard",
    "lda": "LinearDiscriminantAnalysis",
    "qda": "QuadraticDiscriminantAnalysis",
}
_WORDS = {"true": True, "false": False, "none": None}


class _Spec(NamedTuple):
    """``name(arguments, keywords)``, as it was typed and as it is understood."""

    text: str
    name: str
    arguments: list[Any]
    keywords: dict[str, Any]

    def make(self, maker: Callable[..., Made], **more: Any) -> Made:
        keywords = self.keywords | more
        signature = inspect.signature(maker)
        try:
            signature.bind(*self.arguments, **keywords)
        except TypeError as error:
            raise ParameterError(
                f"Cannot use {self.text!r}: {error}. Its settings are {listing(signature.parameters, 20)}."
            ) from None
        return maker(*self.arguments, **keywords)


def estimator(text: str, flagged: Mapping[str, Any]) -> "Model":
    """The estimator of ``--model``. ``flagged`` are the parameters that were given as flags of their own."""
    spec = _parse(text)
    if spec.name == "orange":
        orange = partial(po.NaiveBayes, numeric=po.Loess(), categorical=po.MEstimate(0))
        return spec.make(orange, **flagged)
    maker = _lookup(spec.name, ESTIMATORS | _families(), "model")
    if issubclass(maker, po.Family):
        role = "categorical" if maker in (po.MEstimate, po.Text) else "numeric"
        return po.NaiveBayes(**{role: spec.make(maker)}, **flagged)
    unknown = sorted(flagged.keys() - inspect.signature(maker).parameters.keys())
    if not unknown:
        return spec.make(maker, **flagged)
    if maker in (po.LinearDiscriminantAnalysis, po.QuadraticDiscriminantAnalysis):
        # The same model, built from its parts, takes every flag.
        shared = maker is po.LinearDiscriminantAnalysis
        joint = spec.make(partial(po.MultivariateGaussian, shared))
        return po.NaiveBayes(numeric=joint, categorical=joint if shared else None, **flagged)
    raise ParameterError(f"{mention(unknown[0])} does not go with --model {spec.name}. Try --model naive.")


def family(text: str) -> "po.Family":
    spec = _parse(text)
    return spec.make(_lookup(spec.name, _families(), "family"))


def family_text(family: object) -> str:
    """A family as it is typed on the command line, such as ``text(ngrams=2)``."""
    names = {class_name: name for name, class_name in _families().items()}
    class_name = type(family).__name__
    settings = repr(family).removeprefix(class_name)
    return names.get(class_name, class_name) + ("" if settings == "()" else settings)


def _families() -> dict[str, str]:
    """The public name of each family, by its name on the command line."""
    from posteriori.families import FAMILIES

    return {name: maker.__name__ for name, maker in FAMILIES.items()}


def _lookup(name: str, known: Mapping[str, str], role: str) -> Any:
    """The class with this name on the command line, or with this name in Python."""
    spellings = {class_name.lower(): class_name for class_name in known.values()} | dict(known)
    if name not in spellings:
        raise ParameterError(f"There is no {role} {name!r}. Choose from {listing(known, 30)}.")
    return getattr(po, spellings[name])


def _parse(text: str) -> _Spec:
    try:
        match ast.parse(text.strip(), mode="eval").body:
            case ast.Name(name):
                return _Spec(text, name.lower(), [], {})
            case ast.Call(ast.Name(name), arguments, keywords):
                return _Spec(text, name.lower(), list(map(_value, arguments)), dict(map(_setting, keywords)))
    except ParameterError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ParameterError(
        f"Cannot read {text!r}. Write a name, with any settings in brackets: histogram(bins=5)."
    )


def _setting(keyword: ast.keyword) -> tuple[str, Any]:
    if keyword.arg in ("numeric", "categorical"):
        return keyword.arg, family(ast.unparse(keyword.value))
    return str(keyword.arg), _value(keyword.value)


def _value(node: ast.expr) -> Any:
    """A literal, where a bare word stands for itself."""
    match node:
        case ast.Name(word):
            return _WORDS.get(word.lower(), word)
        case ast.Dict(keys, values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
    return ast.literal_eval(node)
