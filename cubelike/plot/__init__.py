"""Figures fit for a paper. Each function takes and returns matplotlib objects and leaves rcParams alone."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
