"""Models of six parts on 80 x 80 x 24 states, as (scores, parents, edges), for the kernels' benchmarks."""

import numpy as np
from scipy.ndimage import gaussian_filter

import slempose
from slempose.inference import Edge
from slempose.pose.limbs.grid import ANGLES, PARENTS, PARTS, SIDE
from slempose.pose.limbs.windows import crop_subject

SUBJECTS = 4


def ps_models(people, spring_share=1.0):
    """What `ps` decodes for each (image, example), with its springs' weight scaled."""
    model = slempose.load_model("ps")
    structure = model.structure
    edges = structure.prior.edges(spring_share * structure.weights.spring, structure.weights.angle)
    for image, example in people:
        yield structure.unaries(model.score_states(crop_subject(image, example.box))), PARENTS, edges


def random_models():
    """Smooth random maps of unit variance, limbs of 10 cells, a stiffness of 0.1, and a table of turns."""
    random, angles = np.random.default_rng(0), np.arange(ANGLES) * 2 * np.pi / ANGLES
    rest = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    edge = Edge(stiffness=np.full_like(rest, 0.1), rest=rest, type_scores=np.cos(angles - angles[:, None]))
    for _ in range(SUBJECTS):
        maps = gaussian_filter(random.standard_normal((PARTS, ANGLES, SIDE, SIDE), np.float32), (0, 0, 2, 2))
        yield maps / maps.std(), PARENTS, [edge if parent >= 0 else None for parent in PARENTS]


def models_of(maps, request):
    """A few models on "random" maps, or on those of "ps", which need FLIC."""
    if maps == "random":
        return list(random_models())
    return list(ps_models(request.getfixturevalue("people")[:SUBJECTS]))


def on_all(function, models, **options):
    """A call to time. Results are dropped at once, as by a program that goes through pictures."""

    def run():
        for model in models:
            function(*model, **options)

    return run
