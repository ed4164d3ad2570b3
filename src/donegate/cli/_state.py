"""Kept until its importers take these from ``_turns.store``."""

from donegate._turns.store import CONFIG as CONFIG
from donegate._turns.store import home as home
