from slempose.cli.shared import *  # noqa: F403
