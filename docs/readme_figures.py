"""Draw the figures of the README and the tutorial: ``python docs/readme_figures.py``."""

from pathlib import Path

import cubelike as cl

FOLDER = Path(__file__).parent / "figures"

if __name__ == "__main__":
    grid = cl.grid(omega_m=(0, 3, 151), omega_lambda=(-1.5, 3, 151))
    cl.plot.corner(cl.posterior(cl.likelihood(cl.load_catalog("perlmutter1999"), grid))).savefig(
        FOLDER / "perlmutter.png", dpi=110
    )
    sne = cl.load_catalog("pantheon+")
    cl.plot.corner(cl.fit(sne, "flat-w0wa", probes=["desi-dr2", "planck2018"])).savefig(
        FOLDER / "w0wa.png", dpi=100
    )
    cl.plot.hubble_diagram(sne, cl.best_fit(cl.likelihood(sne, cl.grid(omega_m=(0, 1, 1001))))).savefig(
        FOLDER / "hubble.png", dpi=100
    )
