import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, minimize


def solve_primal(prior, examples):
    """The filters, flattened, then the scalars: by a general solver, with one slack for each example."""
    count, length = prior["filters"].shape
    start = np.append(prior["filters"], prior["scalars"])
    precision = np.linalg.inv(
        block_diag(np.kron(prior["coupling"], np.eye(length)), np.diag(prior["variances"]))
    )
    rows = []
    for slack, example in zip(np.eye(len(examples)), examples, strict=True):
        features = [
            _features(example, j, count, len(prior["scalars"])) for j in range(len(example["losses"]))
        ]
        rows += [np.append(features[0] - rival, slack) for rival in features]
    costs = np.array([example["cost"] for example in examples])

    def objective(x):
        pull = precision @ (x[: len(start)] - start)
        return pull @ (x[: len(start)] - start) / 2 + costs @ x[len(start) :], np.append(pull, costs)

    best = minimize(
        objective,
        np.append(start, costs),
        jac=True,
        method="SLSQP",
        bounds=Bounds(np.concatenate([np.full(count * length, -np.inf), prior["floors"], 0 * costs])),
        constraints=LinearConstraint(np.array(rows), np.concatenate([each["losses"] for each in examples])),
        options={"ftol": 1e-10, "maxiter": 500},
    )
    return best.x[: len(start)]


def _features(example, candidate, filter_count, scalar_count):
    # An id of -1 lands in an extra last place, which is dropped.
    filters, scalars = np.zeros((filter_count + 1, example["patches"].shape[2])), np.zeros(scalar_count + 1)
    np.add.at(filters, example["filter_ids"][candidate], example["patches"][candidate])
    np.add.at(scalars, example["scalar_ids"][candidate], example["values"][candidate])
    return np.append(filters[:-1], scalars[:-1])
