"""Search by pose compares only the joints that the query has.

An entry's vector has unit length over all its joints. With a plain cosine, a query that shows only the upper
body would therefore prefer people whose legs are hidden to those who hold their arms as it does.
"""

import numpy as np

from slempose.retrieval.rows import blocks
from slempose.search.pose_descriptor import VALUES_PER_JOINT
from slempose.search.query import Candidates, Query
from slempose.search.stages import Stages


def nearest_in_asked_joints(query: Query) -> Candidates:
    probes = query.machine[0].vectors
    asked = probes.reshape(len(probes), -1, VALUES_PER_JOINT).any(axis=2).repeat(VALUES_PER_JOINT, axis=1)
    if asked.all():
        return query.scan(query.k)
    cosines = [
        (block @ probes.T / np.sqrt(np.square(block) @ asked.T.astype(np.float32)).clip(1e-6)).max(axis=1)
        for block in blocks(query.snapshot.columns["vectors"], np.float32)
    ]
    rows = np.flatnonzero(query.allowed)
    return Candidates(rows, np.concatenate(cosines)[rows].clip(-1, 1)).best(query.k)


POSE_STAGES = Stages(candidates=nearest_in_asked_joints)
