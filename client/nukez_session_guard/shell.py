"""The shell reader, under the name by which programs written for 0.1.0 import it."""

from .agents.shell import classify

__all__ = ["classify"]
