"""The catalogue that ``python -m rmtsym`` derives and verifies. A formula is one entry."""

from rmtsym.verification._formulas import (
    activations,
    clustering,
    covariance,
    dynamics,
    finite_size,
    inference,
    laws,
    matrices,
    networks,
    optimisers,
    plane,
    random_features,
    regression,
    semi_supervised,
    spikes,
    theorems,
    tracy_widom,
)

_TOPICS = (
    laws,
    matrices,
    theorems,
    finite_size,
    plane,
    networks,
    covariance,
    activations,
    random_features,
    regression,
    spikes,
    tracy_widom,
    inference,
    optimisers,
    dynamics,
    clustering,
    semi_supervised,
)
FORMULAS = {name: formula for topic in _TOPICS for name, formula in topic.FORMULAS.items()}

# What ``--demo`` runs, in this order. Each is quick, and has a spectrum or curves to show.
HEADLINES = (
    "semicircle",
    "marchenko-pastur",
    "rank-one",
    "wishart-plus-wigner",
    "spiked-covariance",
    "hessian-product-wishart",
    "elliptic",
    "activation-leaky-relu",
    "random-features",
    "theorem-ridge",
    "sgd-volterra",
    "gradient-flow-stopping",
)
