"""What `nukez compare` prints for people. The first line is the answer, to paste into a bug report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...drift.comparison import Change, Comparison, MetricAnswer, Observed, Selector
from ...drift.comparison.answer import MARGIN
from ...drift.comparison.estimate import FEWEST_SESSIONS
from ...home.dates import day

NO_CHANGES = f"No change of model or version has {FEWEST_SESSIONS} sessions on each side yet."

_FINDINGS = {"differs": "differs", "no_clear_difference": "not clear", "too_few": "too few"}
_LABEL = 23


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    yield comparison.sentence
    if comparison.finding == "too_few":
        return
    a, b = comparison.a, comparison.b
    yield ""
    yield f"A is {a.selector}"
    yield f"B is {b.selector}"
    yield ""
    yield f"{'':<{_LABEL}}{'A':>11}{'B':>11}{'B/A':>7}  {'95% interval':<15}finding"
    yield from map(_metric, comparison.metrics)
    yield _tokens("tokens per session", a.tokens_per_session, b.tokens_per_session)
    yield _tokens("tokens per change", a.tokens_per_change, b.tokens_per_change)
    yield ""
    yield f"A rate differs when its whole interval is above {MARGIN} or below {1 / MARGIN}. Rates are"
    yield "weighted so that neither a long session nor the mix of projects decides."
    yield "The work changed too, so a difference does not show its cause."
    if comparison.single_day:
        yield "One side lies within a single day, and days vary: repeat this on another."


def changes_lines(
    changes: Sequence[Change], projects: Sequence[str], flags: Sequence[str] = ()
) -> Iterator[str]:
    if not changes:
        yield NO_CHANGES
        yield "To compare two periods instead: nukez compare date=..2026-03-07 date=2026-03-08.."
        return
    yield from comparison_lines(changes[-1].comparison)
    yield ""
    yield "That is the newest of the changes in your history that have enough sessions:"
    for change in reversed(changes):
        yield f"  {day(change.at)}  {_FINDINGS[change.comparison.finding]:<9}  {change.title}"
        yield f"    {change.comparison.command(projects, flags)}"


def unmatched_lines(selectors: Sequence[Selector], sessions: Sequence[Observed]) -> Iterator[str]:
    """A term that no session fits is usually mistyped, so say what there is."""
    for key, value in dict.fromkeys(term for selector in selectors for term in selector.terms.items()):
        if not any(map(Selector({key: value}).fits, sessions)):
            known = Counter(filter(None, (each.value(key) for each in sessions)))
            if key == "date" and known:
                yield f"No session has {key}={value}. They run from {min(known)} to {max(known)}."
            else:
                usual = ", ".join(name for name, _ in known.most_common(10))
                yield f"No session has {key}={value}." + (f" The most usual are: {usual}." if usual else "")


def _metric(metric: MetricAnswer) -> str:
    rate, finding = metric.rate, _FINDINGS[metric.finding]
    ratio = "-" if metric.ratio is None else f"{metric.ratio:.2f}"
    interval = "" if metric.low is None else f"{metric.low:.2f} to {metric.high:.2f}"
    values = f"{rate.format(metric.a):>11}{rate.format(metric.b):>11}"
    return f"{rate.label:<{_LABEL}}{values} {ratio:>6}  {interval:<14} {finding}"


def _tokens(label: str, *counts: int | None) -> str:
    return f"{label:<{_LABEL}}" + "".join(f" {'-' if each is None else f'{each:,}':>10}" for each in counts)
