"""Other data, whose likelihoods multiply into a cube. Pass them, or their names, as ``probes=``."""

from cubelike.probes.background import Background
from cubelike.probes.compressed_cmb import cmb
from cubelike.probes.gaussian import GaussianProbe, acoustic, shift
from cubelike.probes.ratio_files import bao, hubble_rates

__all__ = ["Background", "GaussianProbe", "acoustic", "bao", "cmb", "hubble_rates", "shift"]
