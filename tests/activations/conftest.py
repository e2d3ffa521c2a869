import json
from pathlib import Path

import pytest

from rmtsym import activations as act


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parent.parent / "data" / "activations.json").read_text())


@pytest.fixture(scope="session")
def named():
    """The activation of each name, with the parameters of the reference values."""
    with_parameters = {
        "leaky_relu": act.leaky_relu(0.2),
        "elu": act.elu(),
        "quadratic": act.quadratic(0.5, -1.5, 0.75),
    }
    return lambda name: with_parameters.get(name) or getattr(act, name)
