"""What a problem does with a model that has no fit of its own."""

import numpy as np
import pytest
from engine.tables import run, table


@pytest.mark.parametrize("family", ["cox", "binomial", "gaussian"])
def test_a_model_with_dependent_columns_leaves_the_aliased_one_out(family):
    frame = table(family, p=3)
    problem = run(frame.assign(total=frame.x0 + frame.x1), family).problem
    assert problem.aliased_columns((0, 1, 2, 3)).tolist() == [3]
    found, expected = problem.posterior_of((0, 1, 2, 3)), problem.posterior_of((0, 1, 2))
    assert found.columns.tolist() == [[0, 1, 2]]
    assert found.mean == pytest.approx(expected.mean)
    assert problem.log_bayes_factor((0, 1, 2, 3)) == -np.inf
