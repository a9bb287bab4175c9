"""Covariance files: their layouts, their kinds and their faults."""

import gzip
import io

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from hubble_tables import hubble_table
from hypothesis import given
from hypothesis import strategies as st

import cubelike as cl
from cubelike.catalog import definite
from cubelike.catalog.covariance import read_matrix
from cubelike.catalog.definite import cholesky, symmetrised

TABLE = pd.DataFrame({"z": [0.02, 0.3, 0.8], "mu": [34.7, 41.0, 43.5], "mu_err": [0.15, 0.2, 0.25]})
SYSTEMATIC = np.array([[0.004, 0.001, -0.002], [0.001, 0.005, 0.003], [-0.002, 0.003, 0.0075]])
TOTAL = np.array([[0.0265, 0.001, -0.002], [0.001, 0.045, 0.003], [-0.002, 0.003, 0.07]])
SQUARE = "0.0265 0.001 -0.002\n0.001 0.045 0.003\n-0.002 0.003 0.07\n"
FLAT = "3\n" + SQUARE.replace(" ", "\n")


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def header_only(shape):
    return saved(
        np.lib.format.write_array_header_1_0, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )


LAYOUTS = {
    "square": SQUARE,
    "commented, with trailing tabs": "# cite us\n"
    + SQUARE.replace("\n", " \r\n").replace(" ", "\t")
    + "\r\n",
    "title": "\ufeffCovariance of run 7\n\n" + SQUARE,
    "csv": SQUARE.replace(" ", ", "),
    "named columns": "a,b,c\n" + SQUARE.replace(" ", ","),
    "pandas": pd.DataFrame(TOTAL).to_csv(),
    "pandas without index": pd.DataFrame(TOTAL).to_csv(index=False),
    "decimal commas": SQUARE.replace(" ", ";").replace(".", ","),
    "decimal commas in tabs": SQUARE.replace(" ", "\t").replace(".", ","),
    "typographic minus": SQUARE.replace("-", "−"),
    "fortran": SQUARE.replace("0.07", "7.0D-02"),
    "flat": FLAT,
    "flat with decimal commas": FLAT.replace(".", ","),
    "flat without N": FLAT[2:],
    "N, then rows": "3\n" + SQUARE,
    "N N, then rows": "3 3\n" + SQUARE,
    "N N, then a flat list": "3 " + FLAT,
    "N,N in a spreadsheet": "3,3,\n" + SQUARE.replace(" ", ","),
    "N N with decimal commas": "3 3\n" + SQUARE.replace(".", ","),
    "as NumPy prints it": str(TOTAL),
    "percent comments": SQUARE.replace("\n", "\n% a row\n"),
    "xlsx": saved(lambda file: pd.DataFrame(TOTAL).to_excel(file)),
    "fortran order": saved(np.save, np.asfortranarray(TOTAL)),
    "one line": FLAT.replace("\n", " "),
    "gzip": gzip.compress(FLAT.encode()),
    "npy": saved(np.save, TOTAL),
    "flat npy": saved(np.save, TOTAL.ravel()),
    "npz": saved(np.savez, TOTAL),
    "packed npz": saved(np.savez_compressed, nsn=[3], cov=TOTAL[np.triu_indices(3)]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(write, layout):
    np.testing.assert_allclose(read_matrix(write(LAYOUTS[layout])), TOTAL, rtol=1e-14)


@pytest.mark.parametrize(("text", "value"), [("5.7e-03", 0.0057), ("1\n0.25\n", 0.25), ("4\n", 4)])
def test_one_by_one(write, text, value):
    assert read_matrix(write(text)).tolist() == [[value]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "has no numbers"),
        (SQUARE.replace("0.045", "n/a"), "line 2: 'n/a' is not a number"),
        (SQUARE.replace("0.0265", "nan"), "line 1: 'nan' is not a number"),
        (SQUARE.replace("0.045 ", ""), "line 2: 2 values where other rows have 3"),
        (SQUARE[: SQUARE.rindex("-")], "6 values, neither a square"),
        (FLAT[:-5], "N = 3 but 8 values follow"),
        ("4 4\n" + SQUARE, "N = 4 but 9 values follow"),
        ("0.04 0\n0 0.04\n", "is 2 x 2 but the DataFrame has 3 rows"),
        (
            SQUARE.replace("0.001", "0.002", 1),
            "not symmetric: row 1, column 2 is 0.002 but its mirror is 0.001",
        ),
        (SQUARE.replace("0.001", "0.05"), "not positive definite"),
        (SQUARE.replace("0.045", "-0.045"), "not positive definite"),
        (saved(np.save, np.where(TOTAL == 0.045, np.nan, TOTAL)), "row 2, column 2: the entry is nan"),
        (saved(np.save, np.array([{}], dtype=object)), "holds object"),
        (saved(np.save, TOTAL)[:-8], "not a whole array"),
        (saved(np.savez, a=TOTAL, b=TOTAL), "none named cov"),
        (saved(np.savez, nsn=[3], cov=np.ones(5)), "not the upper triangle"),
        ("1 0.1 0\n0.1 1 0\n0 0 1\n", "correlation matrix"),
        ("0.01 0 0\n0 0.03 0\n0 0 0.07\n", "cannot tell what kind.*--covariance-kind"),
        ("50000\n0.1\n", "limit of 10,000 rows"),
        (("0 " * 10_001 + "\n") * 2, "limit of 10,000 rows"),
        (header_only((10**6, 10**6)), "limit of 10,000 rows"),
        (saved(np.savez, nsn=[10**6], cov=np.ones(3)), "limit of 10,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_faults(write, content, message):
    with pytest.raises(ValueError, match=f"matrix.cov.*{message}|{message.split('.*')[0]}.*matrix.cov"):
        cl.load_catalog(TABLE, covariance=write(content, "matrix.cov"))


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    ("kind", "matrix"), [("total", TOTAL), ("systematic", SYSTEMATIC), ("inverse", np.linalg.inv(TOTAL))]
)
def test_every_kind_is_cut_as_a_covariance(kind, matrix, stated):
    catalog = cl.load_catalog(TABLE, covariance=matrix, covariance_kind=kind if stated else None, z_min=0.1)
    np.testing.assert_allclose(catalog.covariance, TOTAL[1:, 1:], rtol=1e-12)
    assert catalog.sn_other.values.tolist() == [1, 2]


@given(st.floats(0.01, 0.45), st.floats(1, 4))
def test_an_inverse_is_never_taken_for_a_covariance(error, inflation):
    total = error**2 * (inflation * np.eye(3) + 0.1)
    try:
        catalog = cl.load_catalog(TABLE.assign(mu_err=error), covariance=np.linalg.inv(total))
    except ValueError as refusal:
        assert "cannot tell" in str(refusal)
    else:
        np.testing.assert_allclose(catalog.covariance, total)


def test_a_table_with_no_errors_takes_them_from_a_total_covariance():
    bare = TABLE.drop(columns="mu_err")
    np.testing.assert_allclose(cl.load_catalog(bare, covariance=TOTAL).mu_err ** 2, np.diag(TOTAL))
    with pytest.raises(ValueError, match="no statistical errors to add"):
        cl.load_catalog(bare, covariance=SYSTEMATIC, covariance_kind="systematic")
    with pytest.raises(ValueError, match="no plain mu_err"):
        cl.load_catalog(TABLE.rename(columns={"mu_err": "stat"}), covariance=SYSTEMATIC / 2)


def test_a_fault_is_placed_in_the_file_and_can_be_cut_away():
    matrix = TOTAL.copy()
    matrix[1, 2] = 0.02
    with pytest.raises(ValueError, match="row 2, column 3"):
        cl.load_catalog(TABLE, covariance=matrix, z_min=0.1)
    assert cl.load_catalog(TABLE, covariance=matrix, z_max=0.5).covariance.shape == (2, 2)


def test_rounding_asymmetry_is_averaged():
    covariance = cl.load_catalog(TABLE, covariance=TOTAL + np.tri(3, k=-1) * 4e-8).covariance.values
    assert covariance[0, 1] == covariance[1, 0] == pytest.approx(0.001 + 2e-8, rel=1e-12)


@given(st.integers(0, 10**6))
def test_a_repeated_row_is_never_definite(seed):
    factor = np.random.default_rng(seed).normal(size=(3, 5))[[0, 1, 2, 1]]
    with pytest.raises(ValueError, match="not positive definite"):
        cholesky(factor @ factor.T)


def test_a_first_row_of_two_equal_numbers_is_no_shape(write):
    assert read_matrix(write("2 2\n2 5\n")).tolist() == [[2, 2], [2, 5]]


def test_a_masked_entry_is_missing():
    with pytest.raises(ValueError, match="row 1, column 2: the entry is nan"):
        cl.load_catalog(TABLE, covariance=np.ma.masked_equal(TOTAL, 0.001))


def test_an_array_in_other_units_is_refused():
    np.testing.assert_array_equal(cl.load_catalog(TABLE, covariance=TOTAL * u.mag**2).covariance, TOTAL)
    with pytest.raises(ValueError, match="in mmag2; it must be in mag²"):
        cl.load_catalog(TABLE, covariance=TOTAL * u.mmag**2)


def inferred(errors, matrix):
    """The total covariance that is made of a matrix of no stated kind, or None if the kind is asked for."""
    try:
        return cl.load_catalog(hubble_table(len(errors)).assign(mu_err=errors), covariance=matrix).covariance
    except ValueError as refusal:
        assert "cannot tell" in str(refusal)
        return None


@given(
    rows=st.integers(2, 40),
    size=st.floats(0.01, 4),
    length=st.floats(0.3, 30),
    own=st.sampled_from([0, 1e-4, 1e-2, 0.1]),
)
def test_systematics_of_any_size_are_never_taken_for_a_total(rows, size, length, own):
    errors, z = np.linspace(0.1, 0.2, rows), np.linspace(0, 1, rows)
    shared = (1 - own) * np.exp(-(((z[:, None] - z) / length) ** 2)) + own * np.eye(rows)
    systematic = size * np.outer(errors, errors) * shared
    total = systematic + np.diag(errors**2)
    for matrix in (total, systematic) if rows > 5 else (total,):  # a few rows may share almost nothing
        if (found := inferred(errors, matrix)) is not None:
            np.testing.assert_allclose(found, total, rtol=1e-12)


@pytest.mark.parametrize("size", [0.3, 0.8, 1, 2, 10])
def test_a_few_shared_modes_are_told_from_their_total(size):
    errors, modes = np.linspace(0.1, 0.2, 60), np.random.default_rng(0).normal(size=(60, 5))
    modes *= errors[:, None] / np.linalg.norm(modes, axis=1, keepdims=True)
    systematic = np.round(size * modes @ modes.T, 7)  # as a text file holds it
    total = systematic + np.diag(errors**2)
    np.testing.assert_allclose(inferred(errors, systematic), total)
    np.testing.assert_allclose(inferred(errors, total), total)


@pytest.mark.parametrize(
    ("error", "matrix"),
    [
        (0.1, 0.015 * np.eye(6)),
        (0.1, 0.005 * np.eye(6) + 0.001),
        (0.1, 0.01 * (0.1 * np.eye(6) + 0.9)),
        (0.1, (0.01 * np.eye(6) + 0.001)[np.ix_([0, 1, 2, 3, 4, 4], [0, 1, 2, 3, 4, 4])]),
        (0.95, np.eye(6) / 0.95**2),
    ],
    ids=["extra scatter", "errors too large", "errors from its diagonal", "a repeated row", "near 1 mag"],
)
def test_a_matrix_that_could_be_of_two_kinds_is_not_guessed(error, matrix):
    assert inferred(np.full(6, error), matrix) is None


@pytest.mark.parametrize("most_rows_for_numpy", [0, 2000])
@pytest.mark.parametrize("kind", ["total", "systematic", "inverse"])
def test_work_in_place_over_several_tiles_spares_the_users_array(monkeypatch, kind, most_rows_for_numpy):
    monkeypatch.setattr(definite, "_MOST_ROWS_FOR_NUMPY", most_rows_for_numpy)
    table, modes = hubble_table(300), np.random.default_rng(0).normal(0, 0.02, (300, 4))
    total = modes @ modes.T + np.diag(table.mu_err**2)
    matrix = {"total": total.copy(), "systematic": modes @ modes.T, "inverse": np.linalg.inv(total)}[kind]
    matrix *= 1 + 1e-11 * np.tri(300)
    before = matrix.copy()
    for z_min in (0, 0.03, 0.5):
        keep = table.z >= z_min
        found = cl.load_catalog(table, covariance=matrix, z_min=z_min).covariance.values
        np.testing.assert_allclose(found, total[np.ix_(keep, keep)], rtol=0, atol=1e-10)
        np.testing.assert_array_equal(found, found.T)
    np.testing.assert_allclose(cholesky(symmetrised(total)), np.linalg.cholesky(total), rtol=0, atol=1e-14)
    np.testing.assert_array_equal(matrix, before)
    total[290, 140] += 0.01
    with pytest.raises(ValueError, match="not symmetric: row 141, column 291"):
        symmetrised(total)
    with pytest.raises(ValueError, match="not positive definite"):
        cholesky(modes @ modes.T)
