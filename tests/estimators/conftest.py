import pytest
import sklearn.cluster  # noqa: F401  (its OpenMP library must be loaded to be limited)
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On these small problems, the threads of k-means only wait for each other."""
    with threadpool_limits(1):
        yield
