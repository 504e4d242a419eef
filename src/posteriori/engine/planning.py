"""Choosing a family for each column."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from posteriori.data.formula import column_named_or_at
from posteriori.data.parsing import columns as cells
from posteriori.data.parsing import inference
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.streams import FileSource
from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine.schema import Plan, Schema
from posteriori.families.categorical import IDENTIFIER, identifier_note
from posteriori.families.family import Block, Family
from posteriori.runtime.errors import DataError, ParameterError, warn
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names


@dataclass(frozen=True)
class Rules:
    """The family for each sort of column. Without ``categorical``, every column goes to ``numeric``."""

    numeric: Family
    categorical: Family | None = None
    text: Family | None = None
    columns: Mapping[Any, Family] | None = None


def plan_columns(training: TrainingData, rules: Rules, only: Names | None = None) -> Plan:
    """Plan all the predictors, or ``only`` some."""
    source, features = training.source, training.features
    if not len(features):
        raise DataError(
            f"Found 0 feature(s) (shape=({source.row_count or 0}, 0)) while a minimum of 1 is required. "
            "The data needs a column besides the target."
        )
    planner = _Planner(training, rules)
    names = features if only is None else only
    if source.is_numeric and not rules.columns and not planner.needs_a_look(names):
        blocks = [Block(planner.numeric, names)]
    else:
        blocks = planner.blocks(names)
    left_out = {**training.excluded, **planner.left_out}
    schema = Schema(
        features,
        source.named,
        source.is_documents,
        planner.kinds,
        left_out,
        training.target,
        training.weight,
        tuple(planner.undecided),
        tuple(planner.empty_columns),
    )
    return Plan(schema, blocks)


def _checked(family: Any, role: str) -> Family:
    """A copy of the family, so that changing its settings later cannot alter a fitted model."""
    if not isinstance(family, Family):
        raise ParameterError(f"{role} must be a family such as Gaussian() or Categorical(), not {family!r}.")
    family.check()
    return copy(family)


class _Planner:
    def __init__(self, training: TrainingData, rules: Rules) -> None:
        self.source, self.features = training.source, training.features
        self.numeric = _checked(rules.numeric, "numeric")
        self.categorical = rules.categorical and _checked(rules.categorical, "categorical")
        self.text = rules.text
        self.kinds: dict[Name, Kind] = {}
        self.left_out: dict[Name, str] = {}
        self.undecided: list[Name] = []
        self.empty_columns: list[Name] = []
        self.judged: dict[Name, inference.Strings] = {}
        self.declared = self._declarations(rules.columns)

    def _declarations(self, columns: Any) -> dict[Name, tuple[Family, Any]]:
        """Each declared column's family, and the group of columns that it was declared with."""
        if columns is not None and not isinstance(columns, Mapping):
            raise ParameterError(f"columns must map column names to families, not {columns!r}.")
        declared: dict[Name, tuple[Family, Any]] = {}
        for key, family in (columns or {}).items():
            family = _checked(family, f"columns[{key!r}]")
            group = tuple(
                map(
                    self._feature,
                    key if isinstance(key, tuple | range) and key not in self.features else [key],
                )
            )
            for name in group:
                if name in declared:
                    raise ParameterError(f"columns gives column {name!r} more than one family.")
                declared[name] = family, group if family.joint and len(group) > 1 else None
        return declared

    def _feature(self, key: Any) -> Name:
        return column_named_or_at(key, self.features, "a key of `columns`")

    def needs_a_look(self, names: Names) -> bool:
        """Whether a table of numbers might yet hold an identifier, or a blank column of unknown sort."""
        if self.categorical is None or not self.source.named:
            return False
        has_blank = isinstance(self.source, Matrix) and np.isnan(self.source.values[:1]).any()
        return bool(has_blank) or any(map(inference.is_named_like_identifier, names))

    def blocks(self, names: Names) -> list[Block]:
        numeric = self.source.is_numeric
        kinds = {name: Kind.NUMBER if numeric else self.source.kind(name) for name in names}
        doubtful = [
            name for name in names if kinds[name] is Kind.STRING or inference.is_named_like_identifier(name)
        ]
        has_types = not numeric and not isinstance(self.source, FileSource)  # which may say "categorical"
        preview = self.source.preview(doubtful) if doubtful or has_types else None
        groups: dict[Any, tuple[list[Name], list[Name]]] = {}
        for name, kind in kinds.items():
            family, group = self.declared.get(name, (None, None))
            if kind is Kind.STRING:
                kind = self._spelt_kind(name, family, preview)
            discrete = kind in (Kind.STRING, Kind.BOOLEAN) or self._is_declared_categorical(name, preview)
            family = family or self._choose(name, kind, discrete, preview)
            if family is None:
                continue
            columns, discretes = groups.setdefault(
                (family, (name,) if family.one_column else group), ([], [])
            )
            columns.append(name)
            discrete = discrete and "categories" in family.reads
            if discrete and "numbers" in family.reads:
                discretes.append(name)
            if (kind := _read_as(kind, family, discrete)) is not Kind.NUMBER:
                self.kinds[name] = kind
        whole = self.features
        return [
            Block(family, whole if columns == list(whole) else tuple(columns), tuple(discretes))
            for (family, _), (columns, discretes) in groups.items()
        ]

    def _spelt_kind(self, name: Name, family: Family | None, preview: Any) -> Kind:
        """Strings may be dates or numbers that were never parsed, as ``pandas.read_csv`` leaves them."""
        reads_numbers = self.categorical is not None if family is None else "numbers" in family.reads
        if not reads_numbers or self.source.is_documents or self._is_declared_categorical(name, preview):
            return Kind.STRING
        sort = self._judge(name, preview)
        if sort is inference.Strings.NUMBERS and not isinstance(self.source, FileSource):
            return Kind.NUMBER
        return Kind.DATE if sort is inference.Strings.DATES else Kind.STRING

    def _judge(self, name: Name, preview: Any) -> inference.Strings:
        if name not in self.judged:
            self.judged[name] = inference.judge_strings(preview.column(name))
        return self.judged[name]

    def _is_declared_categorical(self, name: Name, preview: Any) -> bool:
        if name in self.source.declared_categories:
            return True
        is_typed = preview is not None and not isinstance(self.source, FileSource)
        return is_typed and cells.is_declared_categorical(preview.column(name))

    def _choose(self, name: Name, kind: Kind, discrete: bool, preview: Any) -> Family | None:
        if self.categorical is None:
            return self.numeric
        source = self.source
        if source.is_documents and self.text:
            return self.text
        blank = kind is Kind.EMPTY or (
            isinstance(source, Table) and source.named and cells.is_empty(source.column(name))
        )
        if blank and not self.numeric.joint:
            self.left_out[name] = "it is blank in every row"
            self.empty_columns.append(name)
        elif kind is Kind.OTHER:
            self.left_out[name] = "its values are not numbers, dates or strings"
            warn(f"Column {name!r} is left out: {self.left_out[name]}.")
        elif kind is Kind.STRING and not blank and name not in source.declared_categories:
            return self._for_strings(name, preview)
        elif discrete:
            return self.categorical
        elif (
            kind is Kind.NUMBER
            and inference.is_named_like_identifier(name)
            and inference.holds_serial_numbers(preview.column(name))
        ):
            self._leave_out_identifier(name)
        else:
            return self.numeric
        return None

    def _for_strings(self, name: Name, preview: Any) -> Family | None:
        sort = self._judge(name, preview)
        # Elsewhere a small table's identifiers are judged on all the data, later. Indicators cannot wait.
        cannot_wait = inference.is_named_like_identifier(name) or (self.categorical or self.numeric).joint
        if (
            sort is inference.Strings.CATEGORIES
            and cannot_wait
            and inference.never_repeats(preview.column(name))
        ):
            sort = inference.Strings.IDENTIFIERS
        if sort is inference.Strings.IDENTIFIERS:
            self._leave_out_identifier(name)
            return None
        if sort is inference.Strings.TEXT and self.text:
            return self.text
        if (
            self.text
            and len(preview) < inference.ENOUGH_ROWS
            and not self._is_declared_categorical(name, preview)
        ):
            self.undecided.append(name)
        return self.categorical

    def _leave_out_identifier(self, name: Name) -> None:
        self.left_out[name] = IDENTIFIER
        warn(identifier_note(name, dropped=True))


def _read_as(kind: Kind, family: Family, discrete: bool) -> Kind:
    """How a file's cells are to be read for this family."""
    if "text" in family.reads:
        return Kind.STRING
    if kind in (Kind.BOOLEAN, Kind.DATE, Kind.NUMBER):
        return kind
    return Kind.STRING if discrete or "numbers" not in family.reads else Kind.NUMBER
