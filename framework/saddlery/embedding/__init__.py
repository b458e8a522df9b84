"""Piecewise flat embedding of a weighted graph: the problem, the published solver and the fast one."""

from saddlery.embedding.bregman import Bregman
from saddlery.embedding.graphs import Graph, GridGraph, SparseGraph
from saddlery.embedding.problem import EmbeddingProblem
from saddlery.embedding.pursuit import Pursuit

__all__ = ["Bregman", "EmbeddingProblem", "Graph", "GridGraph", "Pursuit", "SparseGraph"]
