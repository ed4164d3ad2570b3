"""Gating an agent that works somewhere else: in a container, in a pod, on another machine."""

from donegate._remote.address import Remote

__all__ = ["Remote"]
