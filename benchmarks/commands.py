"""Whole commands, each as its own process with the default statistics, against the time of the imports.

Run ``python benchmarks/commands.py`` on an idle machine.
"""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import MAIN, best_time

import cubelike as cl
from cubelike.cli.output import table

IMPORTS = "import xarray, dask.array, netCDF4, numba"
PAPER = (
    (Path(__file__).parents[1] / "docs/paper.md").read_text("utf-8").split("```")[1].removeprefix("python")
)
COMMANDS = [
    "--help",
    "fit perlmutter1999",
    "fit pantheon+",
    "fit pantheon+sh0es",
    "fit pantheon+ --model flat-w0wa --probe desi-dr2",
    "fit pantheon+ --model flat-w0wa --probe desi-dr2 --probe desi-cmb",
    "fit pantheon+ --model w0wa --probe desi-dr2 --probe planck2018",
    "fit pantheon+ --model flat-w-bins --probe desi-dr2 --statistic chi2",
    "fit pantheon+ --no-covariance --model flat-w0wa --statistic mixture",
    "fit pantheon+ --prior omega_m=normal:0.9:0.01",
    "fit pantheon+ --model flat-wcdm --probe desi-dr2",
    "fit pantheon+sh0es --model flat-wcdm --probe desi-dr2 --nuisance dipole --nuisance drift "
    "--nuisance HOST_LOGMASS>10",
    "fit 100000.csv --model flat-wcdm",
    "fit 1000000.csv --model flat-wcdm",
    "compare pantheon+ --model flat-lcdm --model flat-w0wa --probe desi-dr2",
    "compare pantheon+ --model flat-lcdm --model flat-w0wa --probe desi-dr2 --mocks 1000",
    "check pantheon+",
]


def seconds(arguments: list[str], folder: str, repeats: int = 3, **environment: str) -> float:
    def run() -> None:
        command = [sys.executable, *arguments]
        subprocess.run(command, check=True, capture_output=True, cwd=folder, env=os.environ | environment)

    return best_time(run, repeats)


def main() -> None:
    compileall.compile_dir(Path(cl.__file__).parent, quiet=1)  # as pip does, but for an editable install
    with tempfile.TemporaryDirectory() as folder:
        for count in 100_000, 1_000_000:
            survey = cl.forecast_catalog(
                {(0.02, 0.1): 1, (0.1, 1.2): 9}, {"omega_m": 0.3}, count=count, seed=0
            )
            survey[["z", "mu", "mu_err"]].to_dataframe().round(6).to_csv(f"{folder}/{count}.csv", index=False)
        times = {IMPORTS: seconds(["-c", IMPORTS], folder, 7)}
        first = seconds(["-c", MAIN, "fit", "pantheon+"], folder, 1, NUMBA_CACHE_DIR=f"{folder}/compiled")
        times["fit pantheon+, the first time"] = first
        for command in COMMANDS:
            times[command] = seconds(["-c", MAIN, *command.split()], folder, 1 if "mocks" in command else 3)
        times["the script of docs/paper.md"] = seconds(["-c", PAPER], folder, 2)
    rows = [(label, f"{each:.2f}", f"{each / times[IMPORTS]:.1f}") for label, each in times.items()]
    print(table([("Command", "Seconds", "Times the imports"), *rows]))


if __name__ == "__main__":
    main()
