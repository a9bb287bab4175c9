import numpy as np
import pytest
import twins
import xarray as xr

import cubelike as cl

SNE, OTHER = twins.catalog(3000), twins.catalog(200, seed=5)
GRID = cl.grid(omega_m=(0, 1, 41), w=(-2, 0, 21))


def test_a_key_fixes_a_shift_that_hides_the_result_and_keeps_the_fit():
    xr.testing.assert_identical(cl.blind(SNE, "one"), cl.blind(SNE, "one"))
    true = cl.interval(cl.fit(SNE, statistics="chi2"), "omega_m").values[0]
    moved = [cl.interval(cl.fit(cl.blind(SNE, key), statistics="chi2"), "omega_m")[0, 1] for key in range(8)]
    assert np.std(moved) > 4 * (true[2] - true[1])
    plain, blinded = (cl.goodness_of_fit(each, "flat-w0wa").chi2[-1] for each in (SNE, cl.blind(SNE, "one")))
    assert blinded == pytest.approx(plain.item(), abs=0.5)


def test_blinding_hides_h0_and_every_copy_of_the_magnitudes(data_folder):
    sne = cl.load_catalog("pantheon+sh0es")
    blinded = cl.blind(sne, "one")
    assert "MU_SH0ES" in sne and "MU_SH0ES" not in blinded
    posts = [cl.fit(cl.blind(sne, key), statistics="chi2") for key in ("one", "two", "three", "four")]
    for name, true, error in ("h0", 73.54, 1.02), ("absolute_magnitude", -19.244, 0.03):
        shifts = np.array([cl.interval(post, name)[0, 1] - true for post in posts])
        assert np.sqrt(np.mean(shifts**2)) > 2 * error


def test_products_say_that_they_are_blinded_and_never_hold_the_key(tmp_path):
    post = cl.fit(cl.blind(OTHER, "our secret"))
    for product in post, cl.derive(post, "q0", n=100), cl.summary(post):
        cl.save(product, tmp_path / "product.nc")
        assert "blinded" in cl.open_cube(tmp_path / "product.nc").attrs
        assert b"secret" not in (tmp_path / "product.nc").read_bytes()
    assert "Blinded: mine." in cl.table({"mine": post}) and cl.table(post).endswith("Blinded.")
    with pytest.raises(ValueError, match="blinded already"):
        cl.blind(cl.blind(OTHER, 1), 2)


def test_combining_adds_and_records_both_terms():
    first, second = cl.likelihood(SNE, GRID), cl.likelihood(OTHER, GRID, probes="sdss-a")
    total = cl.combine(first, second, cl.likelihood(None, GRID, probes="wmap7-shift"))
    np.testing.assert_allclose(total, cl.likelihood(SNE, GRID, probes="wmap7-shift") + second)
    assert total.data_sha256 == f"{first.data_sha256}; {second.data_sha256}"
    assert "sdss-a" in total.probes and "wmap7-shift" in total.probes


@pytest.mark.parametrize(
    ("first", "catalog", "grid", "second", "words"),
    [
        ("sdss-a", OTHER, GRID, "sdss-a", "counted twice"),
        ("wmap7-shift", OTHER, GRID, "planck2018", "counted twice"),
        ((), SNE, GRID, (), "counted twice"),
        ((), OTHER, cl.grid(omega_m=(0, 1, 41), w=(-2, 0, 21), wa=0.5), (), "differ in wa"),
        ("desi-cmb", OTHER, GRID, "h0=73:1", "marginalised h0"),
    ],
)
def test_sums_that_would_mislead_are_refused(first, catalog, grid, second, words):
    with pytest.raises(ValueError, match=words):
        cl.combine(cl.likelihood(SNE, GRID, probes=first), cl.likelihood(catalog, grid, probes=second))
