"""verify on Dask, with worker processes that are reached over the loopback interface."""

import os

import dask
import joblib
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from distributed.utils import get_mp_context
from numpy.testing import assert_array_equal

import rmtsym as rmt


def sudden_death(grave):
    """Ends the first worker to begin a second task, with no goodbye, and leaves its address."""

    class Plugin(WorkerPlugin):  # a local class is sent whole, so workers need not import this file
        name, begun = "sudden death", 0

        def setup(self, worker):
            self.address = worker.address

        def transition(self, key, start, finish, **_):
            self.begun += finish == "executing"
            if self.begun == 2:
                try:
                    grave.symlink_to(self.address.rpartition("/")[2])  # only one can succeed
                except FileExistsError:
                    return
                os._exit(1)

    return Plugin()


@pytest.fixture
def client(tmp_path):
    # Workers are forked from one process that has done the imports, which are most of the cost.
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context().set_forkserver_preload(["distributed", "joblib", "pandas", "rmtsym"])
        with (
            LocalCluster(
                host="127.0.0.1",
                n_workers=2,
                threads_per_worker=1,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it takes port 8787
                local_directory=tmp_path,
            ) as cluster,
            Client(cluster) as client,
        ):
            yield client


@pytest.mark.parametrize(
    "subject",
    [rmt.Atoms([1, 3]) @ rmt.MarchenkoPastur(0.5), rmt.models.LinearRidge(0.5, 0.1, 1)],
    ids=["law", "model"],
)
def test_a_cluster_that_loses_a_worker_gives_the_serial_report(subject, client, tmp_path):
    workers, grave = set(client.nthreads()), tmp_path / "grave"
    client.register_plugin(sudden_death(grave))
    with joblib.parallel_config(backend="dask"):
        shared = rmt.verify(subject, n=100, trials=12, rng=0)
    assert workers - set(client.nthreads()) == {f"tcp://{grave.readlink()}"}

    alone = rmt.verify(subject, n=100, trials=12, rng=0)
    assert shared.passed
    assert shared.checks == alone.checks
    assert_array_equal(shared.eigenvalues, alone.eigenvalues)
