"""One module or package per method, named after it (`mean_pose` is "mean-pose").

Each names its `PoseModel` subclass `MODEL`. Modules that start with an underscore are shared parts.
"""
