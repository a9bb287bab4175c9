"""The labels of the ``statistic`` axis, one module each."""
