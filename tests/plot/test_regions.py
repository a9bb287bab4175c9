"""Contour and corner plots, on posteriors known in closed form."""

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from synthetic_cubes import cube_of, normal, rough_cubes

import cubelike as cl

GRID = cl.grid(omega_m=(0, 1, 201), w=(-3, 1, 201))
ROUND = normal(GRID.omega_m, 0.3, 0.03) + normal(GRID.w, -1, 0.1)
CUBE = cube_of(GRID, ROUND, ROUND / 4)


def labels(legend):
    return [text.get_text() for text in legend.get_texts()]


def test_a_normal_region_has_its_known_radius():
    ax = cl.plot.contours(cl.posterior(CUBE), "omega_m", "w", levels=0.683)
    for patch, scale in zip(ax.patches, (1, 2), strict=True):
        radius = np.hypot(*((patch.get_path().vertices - [0.3, -1]) / [0.03, 0.1]).T)
        # A tenth of a cell.
        np.testing.assert_allclose(radius, scale * np.sqrt(-2 * np.log(0.317)), rtol=0.02)
    assert labels(ax.get_legend()) == ["χ²", "binned median"]
    assert ax.get_xlim() == pytest.approx((0.2, 0.4), abs=0.005)


def test_the_hole_of_a_ring_is_left_white():
    ring = normal(np.hypot((GRID.omega_m - 0.5) / 0.3, GRID.w + 1), 1, 0.1)
    ax = cl.plot.contours(cl.posterior(cube_of(GRID, ring)), "omega_m", "w")
    ax.get_legend().remove()
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    hole, band = (pixels[y, x] for x, y in ax.transData.transform([(0.5, -1), (0.8, -1)]).astype(int))
    assert (hole.min(), band.min() < 200) == (255, True)


def test_a_second_call_adds_to_the_legend_in_another_style():
    chi2 = cl.posterior(CUBE).sel(statistic="chi2")
    ax = cl.plot.contours(chi2, "omega_m", "w", levels=0.9, label="_cost in $ or $_")
    assert cl.plot.contours(cl.summary(chi2), "omega_m", "w", levels=0.5, ax=ax) is ax
    assert labels(ax.get_legend()) == ["_cost in $ or $_, χ²", "χ² (50%)"]
    first, second = ax.patches
    assert first.get_edgecolor() != second.get_edgecolor()
    assert first.get_linestyle() != second.get_linestyle()


def test_a_corner_plot_of_a_summary_computes_nothing_and_frames_the_mass():
    summary = cl.summary(
        CUBE.chunk(omega_m=50).assign_attrs(catalog="a/$x_$.csv", probes="desi-dr2: 13 ratios")
    )
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        figure = cl.plot.corner(summary, fig=Figure())
    first, plane, last = figure.axes
    assert (plane.get_xlim(), plane.get_ylim()) == (first.get_xlim(), last.get_xlim())
    assert plane.get_ylim() == pytest.approx((-1 - 3.6 * 0.2, -1 + 3.6 * 0.2), abs=0.02)
    assert first.lines[0].get_ydata().max() == pytest.approx(1 / (0.03 * np.sqrt(2 * np.pi)))
    assert figure.legends[0].get_title().get_text() == "$x_$.csv, desi-dr2\n68.3%, 95.4%"
    figure.draw_without_rendering()


@settings(max_examples=8)
@given(rough_cubes())
def test_any_number_of_axes_with_plateaus_and_holes(cube):
    count = cube.ndim - 1
    figure = cl.plot.corner(cl.posterior(cube))
    assert len(figure.axes) == count * (count + 1) // 2
    assert figure.axes[0].get_xlim()[0] >= cube.omega_m[0]


def test_other_dimensions_are_overlaid_and_derived_parameters_shown():
    both = xr.concat([CUBE, CUBE / 2], xr.DataArray(["old", "new"], dims="survey"))
    figure = cl.plot.corner(cl.summary(both), parameters=["omega_lambda", "w"])
    assert labels(figure.legends[0]) == ["old, χ²", "old, binned median", "new, χ²", "new, binned median"]
    assert np.mean(figure.axes[0].get_xlim()) == pytest.approx(0.7, abs=0.01)


def test_a_very_fine_axis_is_thinned():
    grid = cl.grid(omega_m=(0, 1, 200_001))
    figure = cl.plot.corner(cube_of(grid, normal(grid.omega_m, 0.3, 0.1)))
    assert 2000 <= len(figure.axes[0].lines[0].get_xdata()) <= 4002


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: cl.plot.contours(CUBE, "omega_m", "w"), "log-likelihood, not a density"),
        (lambda: cl.plot.contours(cl.posterior(CUBE), "omega_m", "alpha"), "fixed at 0"),
        (lambda: cl.plot.contours(cl.posterior(CUBE).expand_dims(mock=11), "omega_m", "w"), "at most 20"),
        (lambda: cl.plot.contours(GRID, "omega_m", "w"), "not a summary"),
        (lambda: cl.plot.corner(GRID), "not a summary"),
        (lambda: cl.plot.corner(CUBE.isel(omega_m=3, w=3)), "every parameter is fixed"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(draw, message):
    plt.close("all")  # a doctest may have left some
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()
