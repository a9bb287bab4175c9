"""A dask cluster of real processes."""

import json
import os
import subprocess
import sys
import time

import distributed
import pytest


@pytest.fixture(scope="module")
def scheduler_address(tmp_path_factory):
    """Start a scheduler and two workers, on loopback, as a user would from a shell."""
    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", contact]
    roles = [["scheduler", "--port", "0"]] + 2 * [["worker", "--nthreads", "1", "--no-nanny"]]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (folder / "log").open("w") as log:
        processes = [
            subprocess.Popen([sys.executable, "-m", "dask", *role, *common], cwd=folder, env=env, stderr=log)
            for role in roles
        ]
    try:
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert processes[0].poll() is None, (folder / "log").read_text()
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()
