"""The statistics by name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from cubelike.catalog.sample import Sample
from cubelike.kernels.lanes import Floats
from cubelike.statistics import chi2, heavy_tails, median, runs
from cubelike.statistics.custom import Custom, ResidualFunction
from cubelike.statistics.design import Design, Statistic

Maker = Callable[[Design, Floats], Statistic]
Statistics = str | ResidualFunction | Sequence[str | ResidualFunction] | Mapping[str, ResidualFunction] | None

STATISTICS: dict[str, Maker] = {
    "chi2": chi2.Chi2,
    "scaled_chi2": chi2.ScaledChi2,
    "student_t": heavy_tails.StudentT,
    "mixture": heavy_tails.Mixture,
    "median": median.median,
    "binned_median": median.binned_median,
    "runs": runs.Runs,
    "longest_run": runs.LongestRun,
}


def resolve_statistics(statistics: Statistics, sample: Sample | None) -> dict[str, Maker]:
    """Turn what a user asked for into labels, each with what makes its statistic."""
    if statistics is None:
        statistics = (
            ["chi2"] if sample is None or sample.attrs.get("compressed") else ["chi2", "binned_median"]
        )
    wanted: list[tuple[str, str | ResidualFunction]]
    if isinstance(statistics, Mapping):
        wanted = list(statistics.items())
    else:
        given = [statistics] if isinstance(statistics, str) or callable(statistics) else list(statistics)
        wanted = [(getattr(each, "__name__", str(each)), each) for each in given]
    makers: dict[str, Maker] = {}
    for label, statistic in wanted:
        if label in makers:
            raise ValueError(f"the statistic {label} is given twice; each needs a name of its own")
        if callable(statistic):
            if label in STATISTICS:
                raise ValueError(f"{label} is a built-in statistic; give your function another name")
            makers[label] = partial(Custom, function=statistic, label=label)
        elif label in STATISTICS:
            makers[label] = STATISTICS[label]
        else:
            raise ValueError(f"there is no statistic {label!r}; choose among {', '.join(STATISTICS)}")
    if not makers:
        raise ValueError(f"statistics is empty; choose among {', '.join(STATISTICS)}")
    if sample is None and list(makers) != ["chi2"]:
        raise ValueError(f"{', '.join(makers)} needs a catalogue; probes alone have only chi2")
    return makers
