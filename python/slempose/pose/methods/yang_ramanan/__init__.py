"""Flexible mixtures of parts (Yang and Ramanan, CVPR 2011)."""

from slempose.pose.methods.yang_ramanan.model import YangRamanan

MODEL = YangRamanan
