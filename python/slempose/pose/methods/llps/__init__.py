"""Local linear pictorial structures, also known as MODEC (Sapp and Taskar, CVPR 2013)."""

from slempose.pose.methods.llps.model import Llps

MODEL = Llps
