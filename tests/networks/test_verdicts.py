"""The rules by which the claims about networks are judged."""

import pandas as pd
import pytest

from hsinb.experiments.studies.network_claims import accuracy_verdict, gain_verdict


@pytest.mark.parametrize(
    "gains, start, verdict",
    [
        ([5, 7], 80, "holds"),
        ([1, 2], 80, "partly holds"),
        ([-1, -2], 80, "fails"),
        ([-1, 9], 80, "inconclusive"),
        ([-1, -2], 98.5, "inconclusive"),
    ],
)
def test_a_gain_fails_only_beyond_the_spread_and_below_the_ceiling(gains, start, verdict):
    assert gain_verdict(pd.Series(gains), 6.5, start) == verdict


@pytest.mark.parametrize(
    "oa, on_training, as_described, verdict",
    [
        ([96] * 4, 100, True, "holds"),
        ([96], 100, True, "partly holds"),
        ([90], 100, True, "fails"),
        ([94], 100, True, "inconclusive"),
        ([90], 95, True, "inconclusive"),
        ([90], 100, False, "not tested"),
    ],
)
def test_an_accuracy_fails_only_for_the_described_network_fully_trained(oa, on_training, as_described, verdict):
    rows = pd.DataFrame({"oa": oa, "claimed": 94.8, "on_training": on_training})
    assert accuracy_verdict(rows.assign(oa_high=rows.oa + 1), as_described) == verdict
