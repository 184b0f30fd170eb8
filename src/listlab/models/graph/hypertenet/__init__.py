"""HyperTeNet (Vijaikumar M, Hada and Shevade). Equation numbers are the paper's."""

from listlab.models.graph.hypertenet.network import HyperTeNet

__all__ = ["HyperTeNet"]
