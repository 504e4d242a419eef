"""What cannot be exported exactly is refused, by column name."""

from collections.abc import Mapping
from typing import TypeVar

from posteriori.encoding.cells import Cells
from posteriori.encoding.counts import Counter
from posteriori.evidence.shape import Evidence
from posteriori.export.arithmetic.writer import Writer
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.mentions import mention

Formula = TypeVar("Formula")


def formula_for(
    part: Evidence | Cells | Counter, formulas: Mapping[type, Formula], writer: Writer
) -> Formula:
    """The formula of this very class. A subclass may score otherwise, so it does not inherit one."""
    if type(part) not in formulas:
        raise ParameterError(
            f"Column {listing(part.columns)} is scored through {type(part).__name__}, which cannot be written "
            f"as {writer.language}. Give the column another family, or leave it out with "
            f"{mention('columns', {part.columns[0]: 'drop'})}."
        )
    return formulas[type(part)]


def refuse_cap(evidence: Evidence, writer: Writer) -> None:
    raise ParameterError(
        f"Columns {listing(evidence.columns)} are modelled together, and {writer.language} cannot cap each one's "
        f"part of their evidence. Fit without {mention('max_evidence')}."
    )
