"""What the diagnostics of `check` show, in words."""

import xarray as xr

SIGMAS, _UNLIKELY = 3, 0.0027  # the same threshold, twice
_DECISIVE_AIC = 10


def verdicts(found: xr.Dataset) -> list[str]:
    """Put into words what departs from the assumptions by more than chance would explain."""
    findings = []
    if found.pull_delta_aic.sel(law="gaussian") > _DECISIVE_AIC:
        findings.append(f"The pulls are not Gaussian: {found.pull_delta_aic.idxmin().item()} fits them best.")
    for name in found.grouping.values[found.sign_p_value.values < _UNLIKELY]:
        findings.append(f"The signs are not fair coins when grouped by {name}.")
    for name in ("nearby", "distant"):
        if abs((part := found.sel(subset=name)).spearman_sigma) > SIGMAS:
            findings.append(
                f"The {name} residuals correlate with their errors (Spearman {part.spearman:.2f}), so their "
                "signs are not fair coins, and sign statistics may be biased."
            )
    for (statistic, name), shift in found.shift_sigma.to_series().items():
        if abs(shift) > SIGMAS:
            findings.append(
                f"{statistic} moves {name} from chi2 by {abs(shift):.1f} times what Gaussian noise would."
            )
    return findings or [f"Neither the pulls nor the signs depart from the assumptions by {SIGMAS} sigma."]
