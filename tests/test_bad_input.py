import numpy as np
import pytest
from scipy import sparse

from saddlery import InputError, SaddleProblem, TooLargeError, solve
from saddlery.functions import L1, Blocks, Box, Conjugate, GroupL2, SquaredL2
from saddlery.operators import Custom, GraphDifferences, GridDifferences, Matrix, Scaled, Stack, TemplateBank
from saddlery.solvers import Nesterov
from saddlery_problems import cover

GOOD = {"foreground": np.ones((6, 6)), "templates": [np.ones((2, 2))], "mu": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"foreground": np.full((3, 3), np.nan)}, "foreground contains NaN"),
        ({"foreground": np.full((3, 3), np.inf)}, "foreground contains infinite"),
        ({"foreground": np.full((3, 3), 255)}, r"foreground must lie in \[0, 1\]"),
        ({"foreground": np.full((3, 3), -0.1)}, r"foreground must lie in \[0, 1\]"),
        ({"foreground": np.ones((3, 3, 3))}, "must be 2-D"),
        ({"foreground": np.ones((0, 3))}, "not empty"),
        ({"foreground": [[1, 0], [1]]}, "not a rectangular array"),
        ({"foreground": np.ones((3, 3), complex)}, "real numbers"),
        ({"foreground": "coins.png"}, "real numbers"),
        ({"foreground": np.ma.masked_equal(np.eye(3), 0)}, "masked"),
        ({"templates": []}, "list of templates is empty"),
        ({"templates": None}, "list of 2-D arrays"),
        ({"templates": np.ones((3, 3))}, "template 0 must be 2-D"),
        ({"templates": [np.ones((2, 2)), np.zeros((3, 3))]}, "template 1 is all zero"),
        ({"templates": [np.ones((0, 3))]}, "template 0 is empty"),
        ({"templates": [np.full((2, 2), np.nan)]}, "template 0 contains NaN"),
        ({"templates": [np.full((2, 2), 255)]}, r"template 0 must lie in \[0, 1\]"),
        ({"mu": -1}, "mu must be"),
        ({"mu": np.nan}, "mu must be"),
        ({"mu": "3"}, "mu must be"),
        ({"tol": -1}, "tol must be"),
        ({"max_iterations": 1.5}, "max_iterations must be"),
        ({"backend": "cuda"}, "unknown backend 'cuda'.*native, numpy, opencl, scipy"),
        ({"backend": "scipy:gpu"}, "has no devices"),
        ({"solver": "admm"}, "unknown solver 'admm'.*fpd, halpern, .*working-set"),
    ],
)
def test_cover_names_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        cover(**GOOD | change)


def test_a_huge_foreground_is_refused_before_it_is_copied():
    with pytest.raises(TooLargeError, match="GB"):
        cover(**GOOD | {"foreground": np.broadcast_to(True, (10**6, 10**6))})


def test_a_solver_that_would_not_fit_is_refused(backend):
    with pytest.raises(TooLargeError, match="solver fpd"):
        cover(np.ones((1500, 1500)), [np.ones((2, 2))] * 20_000, 1, solver="fpd", backend=backend)


EYE = Matrix(np.eye(3))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: L1(-1), "must not be negative"),
        (lambda: L1(np.nan), "L1's weight contains NaN"),
        (lambda: L1("1"), "real numbers"),
        (lambda: SquaredL2(0), "above 0"),
        (lambda: Box(1, 0), "box is empty"),
        (lambda: Box(np.zeros(2), np.ones(3)), "different shapes"),
        (lambda: Matrix(np.ones(3)), "must be 2-D"),
        (lambda: Matrix(sparse.csr_array([[np.nan]])), "contains NaN"),
        (lambda: Matrix(np.eye(3), input_shape=(2, 2)), "cannot map"),
        (lambda: GraphDifferences(np.tri(3)), "symmetric"),
        (lambda: GridDifferences((0, 3)), "above 0"),
        (lambda: TemplateBank([np.eye(2)], (3, 3, 3)), "must be 2-D"),
        (lambda: Stack([EYE, GridDifferences((4,))]), "same input shape"),
        (lambda: Custom(np.cumsum, np.cumsum, 5, 5, norm=5), "not the adjoint"),
        (lambda: Custom(lambda x: 2 * x, lambda v: 2 * v, 5, 5, norm=1), "too small"),
        (lambda: Custom(np.diff, np.diff, 5, 5, norm=2), "returned shape"),
        (lambda: SaddleProblem(L1(), np.eye(3), Box()), "K must be an operator"),
        (lambda: SaddleProblem(abs, EYE, Box()), "g must be a saddlery Function"),
        (lambda: SaddleProblem(L1(np.ones(4)), EYE, Box()), r"shape \(4,\)"),
        (lambda: SaddleProblem(GroupL2(np.ones(3)), EYE, Box()), r"shape \(3,\)"),
        (lambda: SaddleProblem(L1(), EYE, Blocks([Box(), Box()], (1, 1))), "add up to 2"),
        (lambda: SaddleProblem(L1(), EYE, Box(), x0=np.ones(2)), "x0 has shape"),
        (lambda: Scaled(np.eye(3), 2), "must be an operator"),
        (lambda: Stack([np.eye(3)]), "must be an operator"),
        (lambda: Conjugate(L1), "got the class L1"),
        (lambda: Custom(np.eye(3), np.eye(3), 3, 3, norm=1), "apply must be a function"),
        (lambda: solve(SaddleProblem(L1(), EYE, Box()), start=np.ones(3)), "earlier Result"),
        (lambda: Nesterov(N=0), "N must be"),
        (lambda: solve(None), "must be a SaddleProblem"),
    ],
)
def test_the_framework_names_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize("solver", ["nesterov", "working-set"])
def test_a_solver_that_does_not_fit_names_those_that_do(solver):
    problem = SaddleProblem(SquaredL2(), GridDifferences((3,)), Box(-1, 1))
    with pytest.raises(InputError, match=f"{solver} cannot solve.*Solvers that can: accelerated, fpd, halpern$"):
        solve(problem, solver)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e120, "magnitude")])
@pytest.mark.parametrize("place", [0, 1_234_567, -1])
def test_a_bad_value_is_found_anywhere_in_a_large_array(value, cause, place):
    centre = np.zeros((1001, 2003))
    centre.flat[place] = value
    with pytest.raises(InputError, match=cause):
        SquaredL2(1, centre.T)
