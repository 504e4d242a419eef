"""One file for each likelihood: which summary it needs, and how that becomes evidence.

This file is the registry. What it lists is exported by ``posteriori``, can be saved and loaded, and can be
named on the command line.
"""

from posteriori.families.categorical import Categorical, MEstimate
from posteriori.families.counts import Bernoulli, Complement, Multinomial, Poisson
from posteriori.families.distribution import Distribution
from posteriori.families.family import Family
from posteriori.families.gaussian import Gaussian
from posteriori.families.histogram import Histogram
from posteriori.families.kernel import KernelDensity
from posteriori.families.loess import Loess
from posteriori.families.multivariate import MultivariateGaussian
from posteriori.families.robust import RobustGaussian
from posteriori.families.text import Text

# Model files and the command line know each family by its key, so a key never changes.
FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "robust": RobustGaussian,
    "kernel": KernelDensity,
    "histogram": Histogram,
    "loess": Loess,
    "poisson": Poisson,
    "distribution": Distribution,
    "categorical": Categorical,
    "mestimate": MEstimate,
    "multinomial": Multinomial,
    "bernoulli": Bernoulli,
    "complement": Complement,
    "text": Text,
    "multivariate": MultivariateGaussian,
}

# Spelt out, since editors and type checkers cannot read a list that is computed.
__all__ = [
    "Bernoulli",
    "Categorical",
    "Complement",
    "Distribution",
    "Family",
    "Gaussian",
    "Histogram",
    "KernelDensity",
    "Loess",
    "MEstimate",
    "Multinomial",
    "MultivariateGaussian",
    "Poisson",
    "RobustGaussian",
    "Text",
]
