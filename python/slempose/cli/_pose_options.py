from slempose.cli.shared.pose_options import *  # noqa: F403
