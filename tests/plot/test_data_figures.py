"""The Hubble diagram, loci and the figures of plain measurements."""

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot as plt

import cubelike as cl


def scattered(residuals, **more):
    """A catalogue about flat Ωm = 0.3, with heliocentric redshifts that matter."""
    z = np.linspace(0.1, 1, len(residuals))
    mu = cl.distance_modulus(z, cl.grid(omega_m=0.3), z_hel=z + 0.01).values + residuals
    columns = {"z": z, "z_hel": z + 0.01, "mu": mu, "mu_err": np.full(len(z), 0.1)} | more
    return xr.Dataset({name: ("sn", values) for name, values in columns.items()}, attrs={"catalog": "$_$"})


def test_bins_show_the_voters_medians_and_binomial_intervals():
    residuals = np.r_[np.arange(7), 9, np.arange(7)[::-1] - 10] / 100
    sne = scattered(residuals, votes=np.arange(15) != 7)
    medians = cl.plot.hubble_diagram(sne, h0=70, bins=2).axes[2]
    np.testing.assert_allclose(medians.lines[0].get_ydata(), [0.03, -0.07], atol=1e-9)
    ends = np.array(medians.collections[1].get_segments())[..., 1]
    np.testing.assert_allclose(ends, [[0.01, 0.05], [-0.09, -0.05]], atol=1e-9)  # ranks 2 and 6 cover 87.5%


def test_a_free_offset_centres_the_residuals():
    residuals = cl.plot.hubble_diagram(scattered(np.array([-19.1, -19, -18.8]))).axes[1]
    np.testing.assert_allclose(np.sort(residuals.lines[1].get_ydata()), [-0.1, 0, 0.2], atol=1e-9)


def test_a_best_fit_gives_a_curve_for_each_statistic():
    sne = cl.load_catalog("perlmutter1999")
    best = cl.best_fit(cl.likelihood(sne, cl.grid(omega_m=[0.25, 1], w=-1.1)))
    texts = [text.get_text() for text in cl.plot.hubble_diagram(sne, best).axes[0].get_legend().get_texts()]
    assert texts[1:] == [f"{name}: Ωm = 0.25, ΩΛ = 0.75, w = -1.1" for name in ("χ²", "binned median")]


def test_a_large_catalogue_is_sampled_and_an_outlier_is_counted():
    residuals = np.r_[np.random.default_rng(0).uniform(-0.1, 0.1, 50_000), 30]
    top, middle, _ = cl.plot.hubble_diagram(scattered(residuals)).axes
    assert top.get_legend().get_texts()[0].get_text() == "$_$ (20,000 of 50,001 rows)"
    assert (middle.get_ylim()[1] < 0.4, middle.texts[0].get_text()) == (True, "1 outside the frame")


def test_a_compressed_release_has_no_medians():
    assert len(cl.plot.hubble_diagram(scattered(np.zeros(5)).assign_attrs(compressed=1)).axes) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "lcdm"}, "give a best_fit"),
        ({"model": {"Om": 0.3}}, "give a best_fit"),
        ({"model": {"omega_m": 0.1, "omega_lambda": 2}}, "impossible universe"),
        ({"model": {"omega_m": (0, 1, 101)}}, "at most 20"),
        ({"h0": 70}, "absolute_magnitude"),
        ({"level": 68}, "between 0 and 1"),
    ],
)
def test_a_bad_hubble_diagram_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cl.plot.hubble_diagram(cl.load_catalog("perlmutter1999"), **options)


def test_loci_pass_through_the_true_model():
    curves = cl.loci(scattered(np.zeros(2500)), "omega_lambda", h0=70, omega_m=[0.2, 0.3, 0.4])
    ax = cl.plot.loci(curves.T, color="black")
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, 1], [[0.3, 0.7]] * 2000)
    assert ax.get_title().startswith("2,000 of 2,500")
    with pytest.raises(ValueError, match="sn and one parameter"):
        cl.plot.loci(curves.isel(omega_m=0))


def test_histogram_bins_are_centred_on_the_values_in_either_scale():
    heights, edges, _ = cl.plot.median_histogram([66, 67, 67, 67, 70]).patches[0].get_data()
    np.testing.assert_allclose(heights * 32, [3.5, 25, 3.5])
    np.testing.assert_allclose(edges, [65.5, 66.5, 68.5, 71.5])
    ax = plt.figure().add_subplot(xscale="log")
    np.testing.assert_allclose(
        cl.plot.median_histogram([1, 100], ax=ax).patches[0].get_data()[1], [0.1, 10, 1000]
    )


def test_the_histogram_of_a_long_list_frames_the_median_alone():
    values = xr.DataArray(np.random.default_rng(1).standard_cauchy(100_000), name="$ per $_")
    ax = cl.plot.median_histogram(values)
    assert max(np.abs(ax.get_xlim())) < 0.05
    assert ax.get_xlabel() == "$ per $_"


def test_the_largest_groups_are_shown():
    result = cl.median_statistics(np.arange(60), groups=[f"${min(n, 50)}_$" for n in range(60)])
    ax = cl.plot.group_medians(result)
    assert (len(ax.get_yticks()), ax.get_yticklabels()[-1].get_text()) == (40, "$50_$ (10)")
    with pytest.raises(ValueError, match="with groups"):
        cl.plot.group_medians(cl.median_statistics([1, 2]))
