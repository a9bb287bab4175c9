"""Saving where files are locked, shared or named otherwise than on one Linux machine."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import dask
import psutil
import pytest
import xarray as xr
from synthetic import Counted, synthetic_cube

import cubelike as cl
from cubelike.storage import lock, netcdf

CUBE = synthetic_cube()


@pytest.fixture
def path(tmp_path):
    with dask.config.set(scheduler="synchronous"):
        yield tmp_path / "cube.nc"


@pytest.fixture
def windows(monkeypatch):
    """Refuse, as Windows does, to move, replace or delete a product that is open."""

    def guarded(real):
        def call(*paths, **options):
            open_now = {file.path for file in psutil.Process().open_files() if ".nc" in file.path}
            if any(str(each) in open_now and not str(each).endswith(".lock") for each in paths):
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*paths, **options)

        return call

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


def test_windows_replaces_a_product_that_this_process_has_opened(path, windows):
    cl.save(CUBE, path)
    first, second = cl.open_cube(path), cl.open_cube(path)
    cl.save(first + 1, path)
    with cl.open_cube(path) as new:
        xr.testing.assert_equal(new, CUBE + 1)
    xr.testing.assert_identical(first, CUBE)
    first.close()
    xr.testing.assert_identical(second, CUBE)
    assert len(list(path.parent.iterdir())) == 2
    second.close()
    assert list(path.parent.iterdir()) == [path]


def test_windows_keeps_both_results_while_another_program_has_the_file_open(path, windows):
    cl.save(CUBE, path)
    counted = Counted()
    with cl.open_cube(path) as ours, path.open("rb"):
        with pytest.raises(OSError, match="if another program has it open, close it"):
            cl.save(synthetic_cube(counted, seed=1), path)
        xr.testing.assert_identical(ours, CUBE)
    cl.save(synthetic_cube(counted, seed=1), path)
    assert len(counted.calls) == CUBE.data.npartitions
    xr.testing.assert_identical(cl.open_cube(path), synthetic_cube(seed=1))


PROGRAM = """
import os, socket, sys
socket.gethostname = lambda: "another-node"
import cubelike as cl
from cubelike.storage import lock
from synthetic import synthetic_cube
lock.LEASE_SECONDS = 0.5
cl.save(synthetic_cube(), sys.argv[1], progress=lambda done, total: done == 4 and os._exit(9))
"""


def test_a_run_that_was_killed_on_another_node_is_resumed(path, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.5)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "DASK_SCHEDULER": "synchronous"}
    assert subprocess.run([sys.executable, "-c", PROGRAM, path], env=env).returncode == 9
    assert "another-node" in Path(f"{path}.lock").read_text()
    counted = Counted()
    cl.save(synthetic_cube(counted), path)
    assert len(counted.calls) == 6
    assert list(path.parent.iterdir()) == [path]


def test_the_empty_lock_of_an_earlier_release_is_taken_over(path):
    Path(f"{path}.lock").touch()
    os.utime(f"{path}.lock", (0, 0))
    cl.save(CUBE, path)
    assert list(path.parent.iterdir()) == [path]


def test_a_run_that_lost_its_lock_leaves_the_files_to_the_new_owner(path):
    def lose(done, total):
        if done == 3:
            Path(f"{path}.lock").unlink()
            Path(f"{path}.journal").write_text("the other run's")

    with pytest.raises(OSError, match="another run took over"):
        cl.save(CUBE, path, progress=lose)
    assert Path(f"{path}.journal").read_text() == "the other run's"
    assert not path.exists()


def test_no_system_lock_is_needed(path):
    """HDF5 would refuse a file that is locked, just as it does where locks are refused."""
    fcntl = pytest.importorskip("fcntl")
    program = "import sys, cubelike as cl; cl.save(cl.open_cube(sys.argv[1]), sys.argv[1])"
    env = {name: value for name, value in os.environ.items() if name != "HDF5_USE_FILE_LOCKING"}
    cl.save(CUBE, path)
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        subprocess.run([sys.executable, "-c", program, path], env=env, check=True)


def test_a_lock_that_hdf5_was_refused_is_explained_and_loses_no_work(path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")

    def refuse(*_):
        raise OSError(errno.EACCES, "Permission denied")

    with pytest.raises(KeyboardInterrupt):
        cl.save(synthetic_cube(Counted(4)), path)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="set HDF5_USE_FILE_LOCKING=FALSE"):
        patch.setattr(fcntl, "flock", refuse)
        patch.setattr(netcdf, "_dataset", refuse)
        cl.save(CUBE, path)
    cl.save(synthetic_cube(counted := Counted()), path)
    assert len(counted.calls) == 6


LINUX_NAMES = ["a\\b.nc", "c:\\b.nc", "\udce9.nc", "b.nc#mode=zarr", "[b]?.nc "]


@pytest.mark.parametrize("name", ["é.nc", "Ωm 宇宙.nc", *LINUX_NAMES * (sys.platform == "linux")])
def test_any_name_means_its_own_file(tmp_path, name):
    (tmp_path / "a").mkdir()
    cl.save(CUBE + 1, tmp_path / "a" / "b.nc")
    cl.save(CUBE, tmp_path / name)
    xr.testing.assert_identical(cl.open_cube(tmp_path / name), CUBE)
    xr.testing.assert_equal(cl.open_cube(tmp_path / "a" / "b.nc"), CUBE + 1)
    assert {file.name for file in tmp_path.rglob("*")} == {"a", "b.nc", name}


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_loop_of_links_and_an_unknown_user(path):
    path.symlink_to(path)
    for use in cl.open_cube, lambda path: cl.save(CUBE, path):
        with pytest.raises(OSError, match="leads back to itself"):
            use(path)
        with pytest.raises(OSError, match="no f"):
            use("~no-such-user/cube.nc")
