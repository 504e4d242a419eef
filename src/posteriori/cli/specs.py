"""Models and families written as text, such as ``histogram(edges=[18, 65])``. They are parsed, never run."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import posteriori as po
from posteriori.runtime.errors import ParameterError, listing

ESTIMATORS = {
    "auto": "AutoBayes",
    "naive": "NaiveBayes",
    "lda": "LinearDiscriminantAnalysis",
    "qda": "QuadraticDiscriminantAnalysis",
}


def model(text: str, options: Mapping[str, Any]) -> Any:
    """``options`` are the parameters that were given as options of their own."""
    name, arguments, own = _parse(text)
    if name == "orange":
        maker = partial(po.NaiveBayes, numeric=po.Loess(), categorical=po.MEstimate(0))
        return _call(maker, text, arguments, {**own, **options})
    maker = _lookup(name, ESTIMATORS | _families(), "model")
    if issubclass(maker, po.Family):
        role = "categorical" if maker in (po.MEstimate, po.Text) else "numeric"
        return po.NaiveBayes(**{role: _family(text)}, **options)
    if name in ("lda", "qda") and options.keys() - {"priors"}:
        # The same model, built from its parts, takes every option.
        joint = _call(partial(po.MultivariateGaussian, name == "lda"), text, arguments, own)
        return po.NaiveBayes(numeric=joint, categorical=joint if name == "lda" else None, **options)
    if name == "auto" and (unusable := sorted(options.keys() & {"max_evidence", "min_probability"})):
        flag = "--" + unusable[0].replace("_", "-")
        raise ParameterError(f"{flag} does not go with --model auto, which is calibrated. Try --model naive.")
    return _call(maker, text, arguments, {**own, **options})


def settings(
    names: Sequence[str],
    columns: Sequence[str] | None,
    priors: str | None,
    threshold: str | None,
    min_probability: float | None,
    max_evidence: float | None,
) -> dict[str, Any]:
    """The parameters that these options give, for a table with these column names."""
    given = {
        "columns": dict(_column(item, names) for item in columns) if columns else None,
        "priors": _priors(priors),
        "threshold": _threshold(threshold),
        "min_probability": min_probability,
        "max_evidence": max_evidence,
    }
    return {name: value for name, value in given.items() if value is not None}


def _families() -> dict[str, str]:
    """The public name of each family, by its name on the command line."""
    from posteriori.families import FAMILIES

    return {name: family.__name__ for name, family in FAMILIES.items()}


def _family(text: str) -> Any:
    name, arguments, own = _parse(text)
    return _call(_lookup(name, _families(), "family"), text, arguments, own)


def family_text(family: object) -> str:
    """A family as it is typed on the command line, such as ``text(ngrams=2)``."""
    names = {class_name: name for name, class_name in _families().items()}
    class_name = type(family).__name__
    settings = repr(family).removeprefix(class_name)
    return names.get(class_name, class_name) + ("" if settings == "()" else settings)


def _priors(text: str | None) -> Any:
    """``uniform``, ``laplace``, ``0.3,0.7`` or ``yes=0.3,no=0.7``."""
    if text is None or text in ("uniform", "laplace"):
        return text
    labels, _, numbers = zip(*(item.rpartition("=") for item in text.split(",")), strict=True)
    try:
        values = [float(number) for number in numbers]
    except ValueError:
        raise ParameterError(
            f"--priors must be uniform, laplace, or like a=0.3,b=0.7, not {text!r}."
        ) from None
    return dict(zip(map(str.strip, labels), values, strict=True)) if all(labels) else values


def _threshold(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _column(text: str, names: Sequence[str]) -> tuple[Any, Any]:
    """The last ``=`` outside the family's brackets ends the name, which may list several columns."""
    head = text[: text.rfind("(")] if text.endswith(")") else text
    name, _, start = head.rpartition("=")
    if not name:
        raise ParameterError(f"--column must be NAME=FAMILY, as in zip=categorical, not {text!r}.")
    several = "," in name and name not in names
    return tuple(map(str.strip, name.split(","))) if several else name, _family(start + text[len(head) :])


def _parse(text: str) -> tuple[str, list[Any], dict[str, Any]]:
    try:
        match ast.parse(text.strip(), mode="eval").body:
            case ast.Name(name):
                return name.lower(), [], {}
            case ast.Call(ast.Name(name), arguments, keywords):
                return name.lower(), list(map(_value, arguments)), dict(map(_setting, keywords))
    except ParameterError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ParameterError(
        f"Cannot read {text!r}. Write a name, with any settings in brackets: histogram(bins=5)."
    )


def _setting(keyword: ast.keyword) -> tuple[str, Any]:
    if keyword.arg in ("numeric", "categorical"):
        return keyword.arg, _family(ast.unparse(keyword.value))
    return str(keyword.arg), _value(keyword.value)


def _value(node: ast.expr) -> Any:
    """A literal, where a bare word stands for itself."""
    if isinstance(node, ast.Name):
        return {"true": True, "false": False, "none": None}.get(node.id.lower(), node.id)
    if isinstance(node, ast.Dict):
        return {_value(key): _value(value) for key, value in zip(node.keys, node.values, strict=True) if key}
    return list(map(_value, node.elts)) if isinstance(node, ast.List | ast.Tuple) else ast.literal_eval(node)


def _lookup(name: str, known: Mapping[str, str], role: str) -> Any:
    found = {own.lower(): own for own in known.values()} | dict(known)
    if name not in found:
        raise ParameterError(f"There is no {role} {name!r}. Choose from {listing(known, 30)}.")
    return getattr(po, found[name])


def _call(maker: Callable[..., Any], text: str, arguments: list[Any], named: Mapping[str, Any]) -> Any:
    signature = inspect.signature(maker)
    try:
        signature.bind(*arguments, **named)
    except TypeError as error:
        raise ParameterError(
            f"Cannot use {text!r}: {error}. Its settings are {listing(signature.parameters, 20)}."
        ) from None
    return maker(*arguments, **named)
