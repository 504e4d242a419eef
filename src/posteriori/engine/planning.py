"""Choosing a family for each column, and how to read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.inference import Guess
from posteriori.data.sources.files import FileSource
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine import identifiers
from posteriori.engine.declarations import Choice, checked_family, declarations
from posteriori.engine.schema import Plan, Schema
from posteriori.engine.survey import Survey
from posteriori.families.family import Block, Family
from posteriori.runtime.errors import DataError, warn
from posteriori.runtime.kinds import Kind
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Name, Names

_DROPPED = "it was dropped on request"
_EMPTY = "it is missing in every row"
_UNUSABLE = "its values are not numbers, dates or strings"
_REASONS_SHOWN = 5


@dataclass(frozen=True)
class Rules:
    """The family for each sort of column. Without ``categorical``, every column goes to ``numeric``."""

    numeric: Family
    categorical: Family | None = None
    text: Family | None = None
    columns: Mapping[Any, Family | str] | None = None
    # As in scikit-learn: truth values are numbers, and in an X of numbers, given with a y, every column counts.
    numbers_as_given: bool = False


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
    blocks = planner.blocks(names)
    awaits_values = training.more_to_come and planner.empty_columns
    if not blocks and only is None and not awaits_values and len(source.preview(names[:1])):
        raise _nothing_to_use(planner.left_out)
    used = blocks[0].columns if len(blocks) == 1 else [name for block in blocks for name in block.columns]
    conventions = source.conventions_for(Request(used, planner.kinds))
    if planner.lost_to_pandas:
        conventions = replace(conventions, lost_to_pandas=planner.lost_to_pandas)
    schema = Schema(
        names=features,
        named=source.named,
        documents=source.is_documents,
        kinds=planner.kinds,
        left_out={**training.excluded, **planner.left_out},
        target=training.target,
        weight=training.weight,
        undecided=tuple(planner.undecided),
        empty_columns=tuple(planner.empty_columns),
        conventions=conventions,
    )
    return Plan(schema, blocks)


def _nothing_to_use(left_out: Mapping[Name, str]) -> DataError:
    reasons = [f"{name!r} ({reason})" for name, reason in left_out.items()]
    shown = ", ".join(reasons[:_REASONS_SHOWN]) + (", ..." if len(reasons) > _REASONS_SHOWN else "")
    return DataError(
        f"No column is left to learn from. These are left out: {shown}. "
        f"Add a column, or give one of these a family through {mention('columns')}."
    )


class _Planner:
    """Makes the blocks, and notes along the way what the schema must record."""

    def __init__(self, training: TrainingData, rules: Rules) -> None:
        self.training, self.source, self.rules = training, training.source, rules
        self.numeric = checked_family(rules.numeric, "numeric")
        self.categorical = rules.categorical and checked_family(rules.categorical, "categorical")
        self.declared = declarations(rules.columns, training)
        self.kinds: dict[Name, Kind] = {}
        self.left_out: dict[Name, str] = {}
        self.undecided: list[Name] = []
        self.empty_columns: list[Name] = []
        self.lost_to_pandas: dict[Name, str] = {}

    def blocks(self, names: Names) -> list[Block]:
        needs_no_look = self.categorical is None or not self.source.named
        if self.source.is_numeric and needs_no_look and not self.declared and not self.source.types:
            return [Block(self.numeric, names)]
        self.left_out |= {
            name: _DROPPED for name in names if name in self.declared and self.declared[name] is None
        }
        kinds = self._stored_kinds([name for name in names if name not in self.left_out])
        declared_categories = self._declared_categories(kinds)
        choices = {name: choice for name, choice in self.declared.items() if choice and name in kinds}
        open_kinds = {name: kind for name, kind in kinds.items() if name not in choices}
        if self.categorical is None:
            choices |= dict.fromkeys(open_kinds, Choice(self.numeric))
        else:
            choices |= self._choose(open_kinds, self.categorical, declared_categories)
        return self._grouped(
            {name: choices[name] for name in kinds if name in choices}, kinds, declared_categories
        )

    # What the columns hold

    def _stored_kinds(self, names: Names) -> dict[Name, Kind]:
        """The kind that each column is to be read as, whatever family it gets."""
        if self.source.is_documents:
            return dict.fromkeys(names, Kind.STRING)
        if self.source.is_numeric and not self.source.types:
            return dict.fromkeys(names, Kind.NUMBER)
        return {name: self._kind(name, guess) for name, guess in self.source.guesses(names).items()}

    def _kind(self, name: Name, guess: Guess) -> Kind:
        if guess.kind is Kind.EMPTY:
            return self.source.kind(name)  # which may look further than the first rows
        choice = self.declared.get(name)
        family = choice.family if choice else None if self.categorical else self.numeric
        takes_any_string = family is not None and "numbers" not in family.reads
        return Kind.STRING if guess.has_strays and takes_any_string else guess.kind

    def _declared_categories(self, kinds: Mapping[Name, Kind]) -> set[Name]:
        """The columns that the file or their type marks as categorical."""
        declared = set(self.source.declared_categories)
        if not self.source.is_numeric and not isinstance(self.source, FileSource):
            preview = self.source.preview(list(kinds))
            declared.update(name for name in kinds if cells.is_declared_categorical(preview.column(name)))
        return declared

    def _is_discrete(self, kind: Kind) -> bool:
        return kind is Kind.STRING or (kind is Kind.BOOLEAN and not self.rules.numbers_as_given)

    # Choosing where the user did not

    def _choose(
        self, kinds: Mapping[Name, Kind], categorical: Family, declared_categories: set[Name]
    ) -> dict[Name, Choice]:
        if self.source.is_documents and self.rules.text:
            return dict.fromkeys(kinds, Choice(self.rules.text))
        survey = Survey(self.training, kinds)
        empty = set() if self.numeric.joint else survey.empty_columns()
        is_as_given = self._is_taken_as_given(kinds)
        serials = {} if is_as_given or not self.source.named else survey.serial_numbers()
        choices = {}
        numeric, discrete = Choice(self.numeric), Choice(categorical)
        number, notable = Kind.NUMBER, {*empty, *serials, *declared_categories}
        for name, kind in kinds.items():
            if kind is number and name not in notable:
                choices[name] = numeric
            elif name in empty:
                self.left_out[name] = _EMPTY
                self.empty_columns.append(name)
            elif kind is Kind.OTHER:
                self.left_out[name] = _UNUSABLE
                warn(f"Column {name!r} is left out: {_UNUSABLE}.")
            elif kind is Kind.STRING:
                if family := self._family_for_strings(name, survey, categorical, name in declared_categories):
                    choices[name] = Choice(family)
            elif self._is_discrete(kind) or name in declared_categories:
                choices[name] = discrete
            # A model of one column was asked about that column, unless its name says that it is an identifier.
            elif name in serials and (len(self.training.features) > 1 or identifiers.is_named_like_one(name)):
                self._leave_out_identifier(name, serials[name], self.numeric)
            else:
                choices[name] = numeric
        if self.source.named and not is_as_given:
            survey.warn_of_leaks(
                [name for name, choice in choices.items() if choice.family is not self.rules.text]
            )
        return choices

    def _is_taken_as_given(self, kinds: Mapping[Name, Kind]) -> bool:
        if not self.rules.numbers_as_given or self.training.target is not None:
            return False
        return all(kind in (Kind.NUMBER, Kind.BOOLEAN) for kind in kinds.values())

    def _family_for_strings(
        self, name: Name, survey: Survey, categorical: Family, is_declared_categorical: bool
    ) -> Family | None:
        text = None if name in self.source.declared_categories else self.rules.text
        if not is_declared_categorical and (cause := survey.near_miss(name)):
            warn(f"Column {name!r} is read as strings, because {cause}.")
        if text and survey.is_text(name):
            return text
        row_count, value_count = survey.variety(name)
        # Indicators cannot be taken out of a covariance matrix later.
        can_wait = (
            self.training.more_to_come and not categorical.joint and not identifiers.is_named_like_one(name)
        )
        if reason := identifiers.reason_for_strings(row_count, value_count, more_to_come=can_wait):
            self._leave_out_identifier(name, reason, categorical)
            return None
        if not self.training.more_to_come:
            identifiers.warn_if_all_differ(name, row_count, value_count)
        may_be_text = text and survey.is_too_short_to_tell_text and not is_declared_categorical
        if may_be_text or identifiers.is_nearly_unique(row_count, value_count):
            self.undecided.append(name)
        if word := survey.word_lost_to_pandas(name):
            self.lost_to_pandas[name] = word
        return categorical

    def _leave_out_identifier(self, name: Name, reason: str, family: Family) -> None:
        self.left_out[name] = reason
        identifiers.warn_of_leaving_out(
            name, reason, None if family.joint else family.by_column([name])[name]
        )

    # From choices to blocks

    def _grouped(
        self, choices: Mapping[Name, Choice], kinds: Mapping[Name, Kind], declared_categories: set[Name]
    ) -> list[Block]:
        members: dict[Choice, list[Name]] = {}
        # Comparing families is slow, and a wide table has long runs of columns with the very same choice.
        for _, run in groupby(choices, lambda name: id(choices[name])):
            names = list(run)
            choice = choices[names[0]]
            if choice.family.one_column:
                members |= {Choice(choice.family, (name,)): [name] for name in names}
            else:
                members.setdefault(choice, []).extend(names)
        blocks = []
        for (family, _), names in members.items():
            discrete = set()
            if "categories" in family.reads:
                discrete = {
                    name for name in names if self._is_discrete(kinds[name]) or name in declared_categories
                }
            reads_text = "text" in family.reads
            non_numbers = (name for name in names if reads_text or kinds[name] is not Kind.NUMBER)
            read_as = {name: _read_as(kinds[name], family, name in discrete) for name in non_numbers}
            self.kinds |= {name: kind for name, kind in read_as.items() if kind is not Kind.NUMBER}
            # A table is read fastest when it is asked for the very names that it has.
            columns = self.training.features if names == list(self.training.features) else tuple(names)
            takes_both_sorts = "numbers" in family.reads
            blocks.append(
                Block(
                    family, columns, tuple(filter(discrete.__contains__, names)) if takes_both_sorts else ()
                )
            )
        return blocks


def _read_as(kind: Kind, family: Family, is_discrete: bool) -> Kind:
    """How a column's cells are to be read for this family."""
    if "text" in family.reads:
        return Kind.STRING
    if kind in (Kind.BOOLEAN, Kind.DATE, Kind.NUMBER):
        return kind
    return Kind.STRING if is_discrete or "numbers" not in family.reads else Kind.NUMBER
