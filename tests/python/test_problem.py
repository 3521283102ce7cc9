"""Problems that are described in Python."""

from dataclasses import replace

import numpy as np
import pytest

CODE = """void axpy(double* y, const double* x, double a, int n) {
  for (int i = 0; i < n; i += STEP) y[i] += a * x[i];
}"""


def test_arrays_describe_a_problem_whose_best_setting_can_be_looked_up(package):
    x, y = np.arange(64.0), np.ones(64)
    arguments = {"y": package.InOut(y, y + 3 * x), "x": x, "a": np.float64(3), "n": np.int32(64)}
    parameters = {"STEP": np.array([2, 1]), "OPT": ["-O1 -g"]}
    problem = package.Problem("axpy.c", "axpy", arguments, parameters, code=CODE, flags=["{OPT}"])
    assert package.best_parameters(problem).ms is None
    result = package.tune(problem, trials=2)
    assert result.failed["wrong_result"] == 1
    best = package.best_parameters(problem)
    assert best.values == result.tasks[0].parameters == {"STEP": 1, "OPT": "-O1 -g"} and best.ms > 0
    np.testing.assert_array_equal(package.compile(problem)(y, x), 1 + 3 * x)
    assert (y == 1).all()
    other_data = replace(problem, arguments={**arguments, "x": x + 1})
    assert package.best_parameters(other_data) == best

    package.bench(problem, time=0.02, save="first")
    kept, today = package.bench(problem, time=0.02, against="first", max_ratio=1e9)
    assert kept.label == "first" and today.ratio > 0 and not today.is_regression


def test_sizes_may_be_symbolic(package):
    arguments = {"y": package.InOut("f64[n]"), "x": "f64[n]", "a": np.float64(3), "n": "i32"}
    problem = package.Problem("axpy.c", "axpy", arguments, {"STEP": [1]}, code=CODE)
    package.tune(problem, trials=1, dims={"n": 9})
    assert package.best_parameters(problem, dims={"n": 9}).ms > 0
    assert "other sizes" in package.best_parameters(problem, dims={"n": 10}).reason
    with pytest.raises(package.InputError, match="give the argument n a type"):
        package.tune(package.Problem("axpy.c", "axpy", {"n": 3}, code=CODE))
