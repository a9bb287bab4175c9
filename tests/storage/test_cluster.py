"""Saving and reducing with real scheduler and worker processes, on loopback."""

import os
import signal
import subprocess
import sys
import time

import dask
import distributed
import pytest
import xarray as xr
from synthetic import synthetic_cube

import cubelike as cl


@pytest.fixture
def client(scheduler_address):
    with distributed.Client(scheduler_address) as client:
        yield client


@pytest.fixture
def private(client, tmp_path):
    """A folder that the workers cannot open anything in."""

    def hide(folder):
        import netCDF4

        def check(event, arguments):
            if event == "open" and str(arguments[0]).startswith(folder):
                raise FileNotFoundError(arguments[0])

        def guarded(real):
            return lambda path, *args, **kwargs: check("open", [path]) or real(path, *args, **kwargs)

        sys.addaudithook(check)
        netCDF4.Dataset, os.stat = guarded(netCDF4.Dataset), guarded(os.stat)

    client.run(hide, str(tmp_path))
    return tmp_path


def local(obj):
    return obj.compute(scheduler="synchronous")


def saved(obj, path, **options):
    cl.save(obj, path, **options)
    with cl.open_cube(path) as opened:
        return local(opened)


@pytest.mark.parametrize("scheduler", ["threads", "synchronous", "processes"])
def test_schedulers_of_one_machine(tmp_path, scheduler):
    with dask.config.set(scheduler=scheduler):
        xr.testing.assert_identical(saved(synthetic_cube(), tmp_path / "a.nc"), local(synthetic_cube()))


def test_workers_need_not_see_the_disk(private):
    cube = synthetic_cube(blocks=40)
    xr.testing.assert_identical(saved(cube, private / "cube.nc"), local(cube))
    opened = cl.open_cube(private / "cube.nc")
    with pytest.raises(OSError, match=r'worker does not find .*scheduler="threads"'):
        opened.max("w").compute()
    xr.testing.assert_identical(opened.max("w").compute(scheduler="threads"), local(cube.max("w")))
    xr.testing.assert_identical(saved(2 * opened, private / "cube.nc"), local(2 * cube))


def test_workers_that_see_the_disk_read_it_themselves_until_the_file_changes(client, tmp_path):
    cube, path = synthetic_cube(), tmp_path / "cube.nc"
    cl.save(cube, path)
    opened = cl.open_cube(path)
    xr.testing.assert_identical(opened.min("w").compute(), local(cube.min("w")))
    cl.save(synthetic_cube(seed=1), path)
    with pytest.raises(OSError, match="as it was opened"):
        opened.max("w").compute()
    xr.testing.assert_identical(saved(opened.max("w"), tmp_path / "max.nc"), local(cube.max("w")))


def test_workers_check_what_they_read(client, tmp_path):
    cube, path = synthetic_cube(seed=8), tmp_path / "cube.nc"
    cl.save(cube, path)
    path.write_bytes(path.read_bytes().replace(local(cube[1, 3]).values.tobytes(), bytes(8 * 21)))
    with pytest.raises(OSError, match="is damaged"):
        cl.summary(cl.open_cube(path))


def test_work_that_every_block_needs_is_done_once(client, tmp_path):
    log = tmp_path / "calls"

    def record(block):
        with log.open("a") as file:
            file.write(f"{block}\n")

    cube = synthetic_cube(record, blocks=40, seed=2)
    result = saved(cube - cube.max(), tmp_path / "a.nc", progress=lambda *_: time.sleep(0.005))
    assert sorted(map(int, log.read_text().split())) == list(range(40))
    xr.testing.assert_identical(result, local(cube - cube.max()))


def test_a_persisted_cube_is_saved_and_stays_persisted(client, tmp_path):
    cube = synthetic_cube(blocks=30).persist()
    expected = local(synthetic_cube(blocks=30))
    xr.testing.assert_identical(saved(cube, tmp_path / "a.nc"), expected)
    xr.testing.assert_identical(saved(cube + 1, tmp_path / "a.nc"), expected + 1)
    xr.testing.assert_identical(cube.compute(), expected)


def test_a_slow_disk_does_not_fill_the_workers(client, tmp_path):
    held = []

    def slow(done, total):
        time.sleep(0.005)
        held.append(len(client.who_has()))

    cl.save(synthetic_cube(blocks=100, seed=3), tmp_path / "a.nc", progress=slow)
    assert 0 < max(held) <= 16  # two batches of four, and those that are just being let go


def test_a_failing_block_is_reported_and_the_rest_resumes(client, tmp_path):
    with pytest.raises(ZeroDivisionError):
        cl.save(synthetic_cube(lambda block: 1 / (block - 30), blocks=40, seed=4), tmp_path / "a.nc")
    reports, cube = [], synthetic_cube(blocks=40, seed=4)
    with dask.config.set(scheduler="threads"):
        result = saved(cube, tmp_path / "a.nc", progress=lambda done, _: reports.append(done))
    assert reports[0] >= 20
    xr.testing.assert_identical(result, local(cube))


@pytest.mark.parametrize(
    "reduction",
    [
        cl.summary,
        cl.evidence,
        cl.best_fit,
        cl.posterior,
        lambda cube: cl.posterior(cube, cl.prior(cube, omega_m=(0.1, 1, "log")), keep=["w"]),
        lambda cube: cl.profile(cube, "w"),
        lambda cube: cl.interval(cl.posterior(cube), "w"),
        lambda cube: cl.interval(cl.posterior(cube), "omega_lambda"),
        lambda cube: cl.marginal(cl.posterior(cube), "omega_lambda"),
        lambda cube: cl.contours(cl.posterior(cube), "omega_m", "w"),
        lambda cube: cl.to_samples(cl.posterior(cube), 20, seed=1),
    ],
)
def test_each_reduction_of_a_private_file_is_saved_as_one_thread_computes_it(private, reduction):
    cube = synthetic_cube(seed=6)
    cl.save(cube, private / "cube.nc")
    with dask.config.set(scheduler="synchronous"):
        expected = reduction(cube).compute()
    result = saved(reduction(cl.open_cube(private / "cube.nc")), private / "result.nc")
    xr.testing.assert_allclose(result, expected, rtol=1e-12)  # the file's blocks sum in another order
    xr.testing.assert_identical(saved(expected, private / "result.nc"), expected)


def test_the_command_joins_a_cluster(scheduler_address, client, private):
    line = f"fit perlmutter1999 --omega-m 0:1:41 --w -2:0:31 -o cube.nc --scheduler {scheduler_address}"
    with distributed.get_task_stream(client) as stream:
        program = [sys.executable, "-c", "from cubelike.cli.app import main; main()"]
        subprocess.run([*program, *line.split()], cwd=private, check=True)
    assert stream.data
    cube = cl.likelihood(cl.load_catalog("perlmutter1999"), cl.grid(omega_m=(0, 1, 41), w=(-2, 0, 31)))
    xr.testing.assert_equal(local(cl.open_cube(private / "cube.nc")), local(cube))


def test_a_worker_killed_in_mid_run(client, tmp_path):
    victim = min(client.run(os.getpid).values())
    cube = synthetic_cube(lambda _: time.sleep(0.01), blocks=40, seed=5)
    cube = cube - cube.isel(omega_m=1, w=1, drop=True)  # with a shared result, which may be lost too
    result = saved(
        cube, tmp_path / "a.nc", progress=lambda done, _: done == 10 and os.kill(victim, signal.SIGKILL)
    )
    assert victim not in client.run(os.getpid).values()
    xr.testing.assert_identical(result, local(cube))


def test_a_notebooks_own_expansion_and_statistic_run_on_the_workers(client, tmp_path):
    notebook = {"__name__": "__main__"}
    exec(
        "steady = lambda z, w0: w0 + 0 * z\ndef squares(r, mu_err): return -((r / mu_err) ** 2).sum(-1) / 2",
        notebook,
    )
    sne, mine = cl.load_catalog("riess1998"), cl.Expansion("steady", w=notebook["steady"])
    grid = cl.grid(expansion=mine, omega_m=(0, 1, 9), w0=(-2, 0, 9))
    cube = cl.likelihood(sne, grid, expansion=mine, statistics=notebook["squares"], h0=65.2, chunks=5)
    cl.save(cube, tmp_path / "mine.nc")
    expected = cl.likelihood(sne, cl.grid(omega_m=(0, 1, 9), w=(-2, 0, 9)), statistics="chi2", h0=65.2)
    assert cl.open_cube(tmp_path / "mine.nc").values == pytest.approx(expected.values, abs=1e-4)
    model = cl.Model("mine", expansion=mine, omega_m=0.3, w0=(-2, 0), where=lambda p: p.w0 < -0.2)
    there = cl.coverage(sne, {"omega_m": 0.3, "w0": -1}, model=model, mocks=4)
    with dask.config.set(scheduler="sync"):
        xr.testing.assert_allclose(there, cl.coverage(sne, {"omega_m": 0.3, "w0": -1}, model=model, mocks=4))
