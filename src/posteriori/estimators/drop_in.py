"""scikit-learn's five naive Bayes classes, with its parameters and fitted attributes."""

from dataclasses import replace
from typing import Any

import numpy as np

from posteriori.engine.fitted import FittedModel
from posteriori.engine.planning import Rules
from posteriori.engine.recipe import Recipe
from posteriori.engine.settings import Settings
from posteriori.estimators.model import Model
from posteriori.families.codes import Codes
from posteriori.families.counts import Bernoulli, Complement, Multinomial
from posteriori.families.gaussian import Gaussian
from posteriori.families.variance import FLOOR, overall_moments
from posteriori.runtime.records import Array


class _OneFamilyRecipe(Recipe):
    def resume(self, model: FittedModel) -> FittedModel:
        """As in scikit-learn, an update takes up any change of the smoothing."""
        model = super().resume(model)
        (block,) = model.statistics.blocks
        family = self.rules.numeric
        if family == block.family:
            return model
        family.check()
        return replace(model, statistics=replace(model.statistics, blocks=[block._replace(family=family)]))


class _OneFamily(Model):
    def _recipe(self) -> Recipe:
        return _OneFamilyRecipe(type(self).__name__, self._rules(), self._settings())

    @property
    def _family(self) -> Any:
        return self._current_model.statistics.blocks[0].family

    @property
    def _summary(self) -> Any:
        return self._current_model.statistics.summaries[0]

    @property
    def _evidence(self) -> Any:
        return self.fitted_model_.scorer.evidence[0]


class GaussianNB(_OneFamily):
    """Gaussian naive Bayes. By default each column has its own variance floor; see ``Gaussian``."""

    def __init__(
        self, *, priors: Any = None, var_smoothing: float | None = None, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    def _rules(self) -> Rules:
        return Rules(Gaussian(var_smoothing=self.var_smoothing))

    @property
    def theta_(self) -> Array:
        return self._evidence.mean.T.copy()

    @property
    def var_(self) -> Array:
        variance = self._evidence.variance.T
        return np.where(np.isfinite(variance), variance, self.epsilon_)

    @property
    def epsilon_(self) -> float:
        overall = overall_moments(self._summary.weight, self._summary.mean, self._summary.squares)[1]
        return float(
            (FLOOR if self._family.var_smoothing is None else self._family.var_smoothing) * overall.max()
        )


class _Discrete(_OneFamily):
    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_jobs = n_jobs

    @property
    def _alpha(self) -> Any:
        return self.alpha if self.force_alpha or np.min(self.alpha) < 0 else np.maximum(self.alpha, 1e-10)

    def _settings(self) -> Settings:
        priors = self.class_prior if self.class_prior is not None or self.fit_prior else "uniform"
        return super()._settings()._replace(priors=priors)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.input_tags.positive_only = isinstance(self, MultinomialNB | ComplementNB)
        return tags

    @property
    def class_log_prior_(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.class_prior_)


class _Counts(_Discrete):
    @property
    def feature_count_(self) -> Array:
        return self._summary.totals.copy()

    @property
    def feature_log_prob_(self) -> Array:
        fitted = self._family.fitted(self._summary, self._current_model.class_context())
        with np.errstate(divide="ignore"):
            return fitted if isinstance(self._family, Complement) else np.log(fitted)


class MultinomialNB(_Counts):
    """Multinomial naive Bayes over counts."""

    def _rules(self) -> Rules:
        return Rules(Multinomial(self._alpha))


class ComplementNB(_Counts):
    """Complement naive Bayes over counts, which suits unbalanced classes."""

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None,
        norm: bool = False, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior, n_jobs=n_jobs
        )
        self.norm = norm

    def _rules(self) -> Rules:
        return Rules(Complement(self._alpha, self.norm))

    def _settings(self) -> Settings:
        return super()._settings()._replace(ignore_prior=True)

    @property
    def feature_all_(self) -> Array:
        return self._summary.totals.sum(axis=0)


class BernoulliNB(_Counts):
    """Bernoulli naive Bayes, where a value above ``binarize`` is present."""

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, binarize: float | None = 0.0, fit_prior: bool = True,
        class_prior: Any = None, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior, n_jobs=n_jobs
        )
        self.binarize = binarize

    def _rules(self) -> Rules:
        return Rules(Bernoulli(self._alpha, self.binarize))


class CategoricalNB(_Discrete):
    """Categorical naive Bayes. It takes integer codes, and also strings and blanks."""

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None,
        min_categories: Any = None, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior, n_jobs=n_jobs
        )
        self.min_categories = min_categories

    def _rules(self) -> Rules:
        return Rules(Codes(self._alpha, self.min_categories))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _by_column(self, values: Array) -> list[Array]:
        return [
            values[:, self._evidence.cells.span(term)].copy() for term in range(len(self._evidence.columns))
        ]

    @property
    def n_categories_(self) -> Array:
        return np.array([len(levels) for levels in self._evidence.cells.levels])

    @property
    def category_count_(self) -> list[Array]:
        return self._by_column(self._evidence.counts)

    @property
    def feature_log_prob_(self) -> list[Array]:
        return self._by_column(self._evidence.values.T)
