"""No command replaces a file that it could not have written."""

from pathlib import Path

import pytest

PRODUCTS = [
    "fit riess1998",
    "check riess1998",
    "coverage riess1998",
    "compare riess1998 --model eds --model open",
]
FIGURES = ["fit riess1998", "check riess1998", "median huchra", "summary cube.nc"]


@pytest.mark.parametrize(
    "line", [f"{each} -o mine.csv" for each in PRODUCTS] + [f"{each} --plot mine.pdf" for each in FIGURES]
)
def test_a_file_of_another_kind_is_left_alone(command, line):
    mine = Path(line.split()[-1])
    mine.write_text("z,mu,mu_err\n")
    command(line).refused(mine.name, "left as it is")
    assert mine.read_text() == "z,mu,mu_err\n"


@pytest.mark.parametrize("line", PRODUCTS)
def test_a_name_that_cannot_hold_a_product(command, line):
    Path("loop.nc").symlink_to("loop.nc")
    command(f"{line} -o loop.nc").refused("leads back to itself")
    command(f"{line} -o figure.png").refused("not a figure")


def test_a_command_replaces_what_it_wrote(command):
    for cells in 11, 12:
        assert command(f"fit riess1998 --omega-m 0:1:{cells} --statistic chi2 -o a.nc --plot a.pdf").code == 0
