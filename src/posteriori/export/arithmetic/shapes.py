"""The one formula of each shape of evidence."""

from collections.abc import Callable
from typing import Any, NamedTuple

from posteriori.evidence.curve import Curve
from posteriori.evidence.density_margins import DensityMargins
from posteriori.evidence.linear import Linear
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.evidence.quadratic import Quadratic
from posteriori.evidence.shape import Evidence
from posteriori.evidence.trees import TreeEvidence
from posteriori.export.arithmetic import columnwise, counts, joint
from posteriori.export.arithmetic.columnwise import Terms
from posteriori.export.arithmetic.refusals import formula_for, refuse_cap
from posteriori.export.arithmetic.values import Values
from posteriori.export.arithmetic.writer import Writer


class ShapeFormula(NamedTuple):
    terms: Callable[[Any, Writer], Terms]
    is_summed: bool = False  # it gives only the sum of the shape's terms, to which a cap does not apply


FORMULAS: dict[type, ShapeFormula] = {
    Lookup: ShapeFormula(columnwise.lookup),
    Quadratic: ShapeFormula(columnwise.quadratic),
    Curve: ShapeFormula(columnwise.curve),
    Linear: ShapeFormula(counts.linear),
    QuadraticForm: ShapeFormula(joint.quadratic_form, is_summed=True),
    TreeEvidence: ShapeFormula(joint.tree_evidence, is_summed=True),
    DensityMargins: ShapeFormula(joint.density_margins, is_summed=True),
}


def terms_of(evidence: Evidence, cap: float | None, writer: Writer) -> Terms:
    formula = formula_for(evidence, FORMULAS, writer)
    if cap is not None and formula.is_summed:
        refuse_cap(evidence, writer)
    for terms in formula.terms(evidence, writer):
        yield terms if cap is None else _capped(terms, float(cap))


def _capped(terms: Values, cap: float) -> Values:
    """With no class more than ``cap`` below each term's best. A term that rules out every class says nothing."""
    return (terms - terms.best_possible).or_zero().at_least(-cap)
