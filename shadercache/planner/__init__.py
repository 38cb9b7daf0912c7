"""From a graph to its programs, and from a graph and input shapes to launches and buffers."""

from shadercache.planner.plan import Plan, Planner
from shadercache.planner.preparing import PreparedGraph, prepare, restore

__all__ = ["Plan", "Planner", "PreparedGraph", "prepare", "restore"]
