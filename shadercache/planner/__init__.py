"""From a graph to its programs, and from a graph and input shapes to launches and buffers."""

from shadercache.planner.plan import Plan, Planner
from shadercache.planner.prepared import PreparedGraph, restore
from shadercache.planner.segments import Segment

__all__ = ["Plan", "Planner", "PreparedGraph", "Segment", "restore"]
