"""The table and figures of a dark-energy paper: DESI and the CMB, with each of three supernova samples."""

from pathlib import Path

import cubelike as cl

probes = ["desi-dr2", "desi-cmb"]
samples = {"Pantheon+": "pantheon+", "Union3": "union3", "DES-Dovekie": "des-dovekie"}
posts, odds = {}, {}
for label, name in samples.items():
    sne = cl.load_catalog(name)
    posts[label] = cl.fit(sne, "flat-w0wa", probes=probes)
    odds[label] = cl.compare(sne, ["flat-lcdm", "flat-w0wa"], probes=probes)

columns = {"parameters": ["omega_m", "h0", "w", "wa"], "comparisons": odds}
print(cl.table(posts, **columns))
Path("table.tex").write_text(cl.table(posts, format="latex", **columns))

chi2 = {label: post.sel(statistic="chi2") for label, post in posts.items()}
cl.plot.contours(chi2, "w", "wa", mark={"w": -1, "wa": 0}).figure.savefig("contours.png", dpi=200)
cl.plot.bands(chi2, "w").savefig("band.png", dpi=200)
