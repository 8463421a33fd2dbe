"""What comparisons and trials have in common. Evidence of both depends on it: a change needs new methods."""

from nukez_protocol import rates

HABITS = (
    rates.RESEARCH_PER_CHANGE,
    rates.BLIND_EDIT_RATE,
    rates.TOOL_ERROR_RATE,
    rates.INTERRUPT_RATE,
    rates.THINKING_SHARE,
    rates.THINKING_LENGTH,
)
"""The rates that show how an agent works."""

HALF_AN_EVENT = 0.5  # stands in for none at all, whose logarithm is infinite


def rounded(figure: float) -> float:
    """To five significant digits, so that every machine gives the same answer."""
    return float(f"{figure:.5g}")
