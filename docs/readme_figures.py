"""Draw the figures of the README, the tutorial and paper.md: ``python docs/readme_figures.py``."""

import contextlib
from pathlib import Path

import cubelike as cl

DOCS = Path(__file__).resolve().parent

if __name__ == "__main__":
    with contextlib.chdir(DOCS / "figures"):
        sne = cl.load_catalog("pantheon+")
        cl.plot.corner(cl.fit(sne, "flat-wcdm")).savefig("wcdm.png", dpi=90)
        post = cl.fit(sne, "flat-w0wa", probes=["desi-dr2", "desi-cmb"])
        cl.plot.corner(post, mark={"w": -1, "wa": 0}).savefig("w0wa.png", dpi=90)
        exec((DOCS / "paper.md").read_text(encoding="utf-8").split("```")[1].removeprefix("python"))
        Path("table.tex").unlink()
