from .curves import loci as loci
from .diagnostics import diagnostic_panels as diagnostic_panels
from .hubble import hubble_diagram as hubble_diagram
from .medians import group_medians as group_medians
from .medians import median_histogram as median_histogram
from .regions import contours as contours
from .triangle import corner as corner
