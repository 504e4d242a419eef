"""Labels as people type them: in another letter case, with spaces or a full stop, or as a mark for "unknown"."""

from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.cells import TRUTHS, tidy
from posteriori.runtime.errors import listing, warn
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name

# "None" and "-" are left out of these, since they are often a class.
_UNLABELLED = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"])
_REGIONS = frozenset(["EU", "AS", "AF", "SA", "OC", "EMEA", "APAC", "LATAM"])  # beside which NA is America
_FEW_CLASSES = 4  # among more, a and A may be two letters to be told apart
_GLANCE = 1000  # labels


def spelling_key(label: object, class_count: int) -> Hashable:
    """What the spellings of one class have in common."""
    if not isinstance(label, str):
        return label
    text = tidy(label)
    if len(text) == 1 and class_count > _FEW_CLASSES:
        return text
    return text.lower().removesuffix(".").rstrip() or text


def _meaning(label: object, class_count: int) -> Hashable:
    """The number or truth value that a label stands for, or else the label."""
    if not isinstance(label, str):
        return label
    with suppress(ValueError):
        return float(label)
    return TRUTHS.get(tidy(label).lower(), label) if class_count <= 2 else label


class LabelReader:
    """Matches labels to the classes that are known: those of a model, or those of the first rows of a table.

    Labels that come apart from the rows, in a first fit, are taken exactly as they are, as scikit-learn does.
    """

    def __init__(self, target: Name | None, known: Array | None = None, *, as_written: bool = False) -> None:
        self.target = target
        self.known = known
        self.as_written = as_written
        self._has_model = known is not None
        self._told: set[str] = set()

    @property
    def needs_first_labels(self) -> bool:
        return self.known is None and self.target is not None and not self.as_written

    def learn_spellings(self, first_labels: cells.Column) -> None:
        """Take the commonest spelling of each class for its name."""
        codes, values = cells.factorize(cells.spread(first_labels, _GLANCE))
        if values.dtype.kind not in "OU" or set(map(type, values.tolist())) != {str}:
            self.known = values[:0]
            return
        counts: Counter[str] = Counter()
        for value, count in zip(
            values.tolist(), np.bincount(codes + 1, minlength=len(values) + 1)[1:], strict=True
        ):
            counts[tidy(value)] += int(count)
        labels = [label for label, count in counts.most_common() if count and label not in _UNLABELLED]
        names: dict[Hashable, str] = {}
        for label in labels:
            names.setdefault(spelling_key(label, len(labels)), label)
        if counts["NA"] and _may_stand_beside_na(list(names.values())):
            names["na"] = "NA"
            self._tell(
                f"The label 'NA' in column {self.target!r} is taken for a class. "
                f"If it means that the class is not known, give {mention('ReadOptions.missing', ['NA'])}."
            )
        self.known = np.array(list(names.values()), object)

    @cached_property
    def _classes(self) -> dict[Hashable, Hashable]:
        return {} if self.known is None else {label: label for label in self.known.tolist()}

    def factorize(self, column: cells.Column) -> tuple[Array, Array]:
        """Codes into an array of labels, with -1 for a row that has none. Some of the labels may not occur."""
        codes, values = cells.factorize(column)
        if self.known is None or self.as_written:
            return codes, values
        if values.dtype.kind not in "OU" and (self.known.dtype.kind not in "OU" or not len(self.known)):
            return codes, values
        labels = values.tolist()
        if all(label in self._classes for label in labels):
            return codes, values
        occurs = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(values)) > 0
        matched = [
            self._match(label) if is_there else None for label, is_there in zip(labels, occurs, strict=True)
        ]
        if matched == labels:
            return codes, values
        code_of = {
            label: code for code, label in enumerate(dict.fromkeys(m for m in matched if m is not None))
        }
        is_known = self._has_model and all(label in self._classes for label in code_of)
        new_values = np.fromiter(code_of, object, len(code_of))
        new_codes = [code_of.get(label, -1) for label in matched]
        return cells.recoded(codes, new_codes), new_values.astype(
            self.known.dtype
        ) if is_known else new_values

    def _match(self, label: Hashable) -> Hashable | None:
        """The class that a label means, which may be a new one. None means that it is no label."""
        if self.target is not None and isinstance(label, str) and label not in self._classes:
            label = tidy(label)
        if label in self._classes:
            return self._classes[label]
        if self.target is not None and label in _UNLABELLED:
            if label not in ("", "?"):
                self._tell(
                    f"The label {label!r} in column {self.target!r} is taken to mean that the class is not known. "
                    f"If it is a class, {self._how_to_keep()}."
                )
            return None
        class_count = len(self._classes)
        found = self._by_spelling.get(spelling_key(label, class_count), [])
        if not found and self._has_model:
            alike = self._by_meaning.get(_meaning(label, class_count), [])
            # Two strings that spell one number, such as the codes 1.1 and 1.10, are still two classes.
            found = [name for name in alike if type(name) is not type(label) or class_count <= 2]
        if len(found) != 1:
            return label
        if not self._has_model:
            self._tell(
                f"The labels {listing([found[0], label])} look like one class, and are learnt as {found[0]!r}. "
                f"If they are two, {self._how_to_keep()}."
            )
        return found[0]

    @cached_property
    def _by_spelling(self) -> dict[Hashable, list[Hashable]]:
        return _grouped(
            list(self._classes), [spelling_key(name, len(self._classes)) for name in self._classes]
        )

    @cached_property
    def _by_meaning(self) -> dict[Hashable, list[Hashable]]:
        return _grouped(list(self._classes), [_meaning(name, len(self._classes)) for name in self._classes])

    def _how_to_keep(self) -> str:
        return (
            f"have the labels read as they are with {mention('ReadOptions.types', {self.target: 'string'})}"
        )

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            warn(message)


def _may_stand_beside_na(others: Sequence[str]) -> bool:
    """Whether NA is more likely a class, such as North America or Namibia, than R's missing value."""
    are_country_codes = len(others) > 2 and all(len(label) == 2 and label.isupper() for label in others)
    return len(others) == 1 or are_country_codes or not _REGIONS.isdisjoint(others)


def _grouped(labels: Sequence[Hashable], keys: Sequence[Hashable]) -> dict[Hashable, list[Hashable]]:
    groups: dict[Hashable, list[Hashable]] = {}
    for label, key in zip(labels, keys, strict=True):
        groups.setdefault(key, []).append(label)
    return groups
