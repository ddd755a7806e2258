"""Running code that nobody trusts. Probes go in, and only data comes out.

This module imports nothing, so that a fork server can be started before torch is loaded.
"""
