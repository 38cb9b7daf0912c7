"""Holds a device's answers to those of the CPU, and finds where they part."""
