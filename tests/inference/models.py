import numpy as np

from slempose.inference import Edge


def random_model(seed, parts, shape, *, stiffness=1.0, spread=3.0, pruned=0.3):
    rng = np.random.default_rng(seed)
    types, rows, columns = shape
    order = rng.permutation(parts)
    parents = np.full(parts, -1)
    for i in range(1, parts):
        parents[order[i]] = order[rng.integers(i)]
    scores = rng.normal(0, spread, (parts, *shape)).astype(np.float32)
    scores[rng.random(scores.shape) < pruned] = -np.inf
    scores[:, 0, rng.integers(rows), rng.integers(columns)] = 0

    def edge():
        table = np.where(rng.random((types, types)) < 0.2, -np.inf, rng.normal(size=(types, types)))
        table[0, 0] = 0
        springs_of = rng.choice(["parent", "child", "pair"])
        springs = (types, types, 2) if springs_of == "pair" else (types, 2)
        return Edge(
            stiffness=np.float32(stiffness * rng.uniform(0.2, 2, springs)),
            rest=np.float32(rng.normal(0, 0.5, springs) * (columns, rows)),
            springs_of=springs_of,
            type_scores=table,
        )

    return scores, parents, [None if parent < 0 else edge() for parent in parents]
