"""CMB and BAO likelihoods that multiply into a cube. Pass them, or their names, as ``probes=``."""

from cubelike.probes.background import Background
from cubelike.probes.gaussian import GaussianProbe, acoustic, shift
from cubelike.probes.ratios import bao

__all__ = ["Background", "GaussianProbe", "acoustic", "bao", "shift"]
