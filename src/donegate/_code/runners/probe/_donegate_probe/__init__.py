"""The part of donegate that runs inside a project's Python processes.

It uses the standard library alone and runs on Python 3.7 and later. It observes and reports;
the gate decides. Only the outermost test session reports, never one that a test starts.
"""
