"""One module or package per method, named after it (`mean_pose` is "mean-pose").

Each names its `PoseModel` subclass `MODEL`. What several share is in `limbs`, `cascade` and `arms`.
"""
