"""Our re-implementation of Eichner and Ferrari's better appearance models (BMVC 2009)."""

from slempose.pose.methods.eichner.model import Eichner

MODEL = Eichner
