"""Recognise which columns of a table are the redshift, the distance, its error and the rest."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cubelike.catalog.table import find_column, listed, simplified

ROLES = ("name", "z", "z_hel", "mu", "mu_err", "survey", "votes")

# Spellings, as `simplified` leaves them. For the labels, the first that a table has is taken.
_LABELS = {
    "name": ("name", "cid", "snid", "snname", "supernova", "sn", "object", "objid", "iauname", "id"),
    "survey": ("survey", "idsurvey"),
    "votes": ("votes",),
}
_Z = {"z", "redshift", "zhd", "zcmb", "redshiftz", "cmbredshift", "redshiftcmb"}
_Z_HEL = {"zhel", "zhelio", "zheliocentric", "heliocentricredshift"}
_MU = {"mu", "mu0", "muobs", "dm", "distmod", "modulus", "distancemodulus", "distancemodulusmu"}
_OTHER_MU = {"mush0es", "mbcorr", "mcorr", "mbeff", "meff", "meffective", "mbeffective", "effectivemagnitude"}
_RAW_MAGNITUDES = {"mb", "mbstar", "bmax"}
_LIGHT_CURVE = {"x1", "c", "color", "colour", "stretch", "s", "dm15"}
_ERROR_WORDS = ("err", "error", "sigma", "sig", "unc", "uncertainty")
_UNION21_HOST_PROBABILITY = 0.128418942246  # marks that table's fifth column, which is not an error


def is_familiar(name: str) -> bool:
    """Whether a column name is one that a supernova table's header would have."""
    return simplified(name) in {*_Z, *_Z_HEL, *_MU, *_OTHER_MU, *_ERROR_WORDS, "muerr", "name", "mb"}


def is_name(name: str) -> bool:
    """Whether a column holds the supernovae's names."""
    return simplified(name) in _LABELS["name"]


def is_photometric(table: pd.DataFrame) -> bool:
    """Whether the table has the columns of a DES release, which keeps contaminants with inflated errors."""
    return any(simplified(name) in ("muerrfinal", "probiabeams", "probccbeams") for name in table.columns)


def recognise(table: pd.DataFrame, given: Mapping[str, str | int]) -> dict[str, int]:
    """Map each role that the table fills to its column's position; `z` and `mu` are always among them."""
    roles = {}
    for role, wanted in given.items():
        if role not in ROLES:
            raise ValueError(f"columns maps {role!r}, which is not one of our names: {', '.join(ROLES)}")
        roles[role] = find_column(table, wanted)
    plain = [simplified(name) for name in table.columns]
    if not any(map(is_familiar, table.columns)):
        roles = _by_position(table, roles)
    for role, find in (("z", _redshift), ("mu", _distance), ("mu_err", _error), ("z_hel", _heliocentric)):
        if role not in roles:
            taken = {j for other, j in roles.items() if other != "z_hel"}  # z may serve as z_hel too
            free = ["" if j in taken else name for j, name in enumerate(plain)]
            found = find(table, free, roles)
            if len(found) > 1 or (not found and role in ("z", "mu")):
                raise _undecided(table, role, found)
            roles |= {role: found[0]} if found else {}
    for role, spellings in _LABELS.items():
        found = [plain.index(name) for name in spellings if name in plain]
        if found := [j for j in found if j not in roles.values()]:
            roles.setdefault(role, found[0])
    if len({roles.get(role, -1) for role in ("z", "mu", "mu_err")}) < 3:
        raise ValueError(f"{table.attrs['source']}: z, mu and mu_err must be three different columns")
    if plain[roles["mu"]] in _RAW_MAGNITUDES and any(_light_curve_in_use(table, plain)):
        raise _unstandardised(table, roles["mu"])
    return roles


def mend(role: str, column: str = "NAME") -> str:
    """The option that names a column, for the command line and for Python."""
    return f"--column {role}={column} (in Python, columns={{{role!r}: {column!r}}})"


def _among(names: list[str], spellings: set[str]) -> list[int]:
    return [j for j, name in enumerate(names) if name in spellings]


def _redshift(table: pd.DataFrame, names: list[str], roles: dict[str, int]) -> list[int]:
    if {"z", "z_hel", "mu"} <= set(table.columns):  # a catalogue of ours, exported with its extra columns
        return _among(list(table.columns), {"z"})
    return _among(names, _Z - {"zcmb"} if "zhd" in names else _Z)  # zHD is zCMB less the peculiar velocity


def _heliocentric(table: pd.DataFrame, names: list[str], roles: dict[str, int]) -> list[int]:
    return _among(names, _Z_HEL)


def _distance(table: pd.DataFrame, names: list[str], roles: dict[str, int]) -> list[int]:
    if found := _among(names, _MU) or _among(names, _OTHER_MU):
        return found
    raw, in_use = _among(names, _RAW_MAGNITUDES), _light_curve_in_use(table, names)
    if raw and in_use and not any(in_use):  # Pantheon's layout: mb is standardised, x1 and color are zero
        return raw
    if raw and any(in_use) and not any(name.startswith("mu") for name in names):
        raise _unstandardised(table, raw[0])
    return []


def _error(table: pd.DataFrame, names: list[str], roles: dict[str, int]) -> list[int]:
    """The error that is named after the distance's column, or else one with a general name."""
    distance = simplified(table.columns[roles["mu"]])
    own = _error_names(distance) | {distance + "errfinal"}
    if distance.startswith("mu"):  # MUe and MUERRe; mu_mlcs and sigma_mlcs
        own |= {prefix + distance[2:] for prefix in ("muerr", "sigma") if distance[2:]}
    general = {*_ERROR_WORDS, "sigmam", "muerrfinal"}.union(*map(_error_names, ("mu", "distancemodulus")))
    if found := _among(names, own):
        return found
    # In the order z, error, mu, a bare "error" is the redshift's.
    return [
        j
        for j in _among(names, general)
        if not (names[j] in _ERROR_WORDS and roles["z"] + 1 == j < roles["mu"])
    ]


def _error_names(name: str) -> set[str]:
    before = (*_ERROR_WORDS, "d", "e", "delta")
    return {name + word for word in _ERROR_WORDS} | {word + name for word in before}


def _light_curve_in_use(table: pd.DataFrame, names: list[str]) -> list[bool]:
    """For each column of stretch or colour, whether it holds anything but zeros."""
    return [bool((table.iloc[:, j] != 0).any()) for j in _among(names, _LIGHT_CURVE)]


def _by_position(table: pd.DataFrame, roles: dict[str, int]) -> dict[str, int]:
    """With no header: an optional name, then z, mu and its error, provided that the values bear it out."""
    if table.attrs["header"] and not table.attrs.get("commented"):
        return roles
    values = table.iloc[:, :6].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    named = int(np.isnan(values[:, 0]).mean() >= 0.5)
    guess = {"name": 0} if named and 0 not in roles.values() else {}
    values = values[:, named:]
    if values.shape[1] == 4 and np.isclose(values[:, 3], _UNION21_HOST_PROBABILITY, rtol=1e-5).any():
        values = values[:, :3]
    if values.shape[1] == 3 and len(values := values[(values > 0).all(axis=1)]):
        z, mu, error = values.T
        scatter, swapped = (np.median(np.abs(r - np.median(r))) for r in mu - 5 * np.log10([z, error]))
        if np.median(mu) > max(8, np.median(z), np.median(error)) and scatter <= swapped:
            usual = {"z": named, "mu": named + 1, "mu_err": named + 2}
            if all(roles.get(role, j) == j for role, j in usual.items()):
                guess |= usual
    return guess | roles


def _undecided(table: pd.DataFrame, role: str, found: list[int]) -> ValueError:
    source, names = table.attrs["source"], list(table.columns)
    if not table.attrs["header"]:
        return ValueError(
            f"{source} has no header, and its {len(names)} columns are not plainly name, z, mu, mu_err; "
            f"add a header, or give each column's number from 1, as in {mend(role, '2')}"
        )
    if found:
        choices = [names[j] if names.count(names[j]) == 1 else str(j + 1) for j in found]
        problem = f"has {len(found)} columns that could be {role}: {listed([names[j] for j in found])}"
        return ValueError(f"{source} {problem}; choose one, as in {mend(role, choices[0])}")
    meaning = "the CMB-frame redshift" if role == "z" else "a distance modulus or standardised magnitude"
    return ValueError(
        f"{source} has no column that is plainly {role}, {meaning}; its columns are {listed(names)}. "
        f"Name it with {mend(role)}"
    )


def _unstandardised(table: pd.DataFrame, column: int) -> ValueError:
    return ValueError(
        f"{table.attrs['source']}: {table.columns[column]} is a peak magnitude, not standardised for the "
        "stretch and colour beside it, so it is not a distance; add a column of mB + alpha x1 - beta c with "
        f"its error and name it with {mend('mu')}, or load a release by name (for JLA, jla-binned)"
    )
