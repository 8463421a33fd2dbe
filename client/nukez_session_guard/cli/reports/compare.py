"""What `nukez compare` prints for people. The first line is the answer, to paste into a bug report."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from nukez_analysis.comparison import FEWEST_SESSIONS, MARGIN, Change, Comparison, MetricAnswer, Selector
from nukez_analysis.comparison.selectors import models_among, value_of
from nukez_analysis.costs import dollars
from nukez_analysis.dates import day
from nukez_analysis.session import Session

from .markdown import bullets, code, table, words

NO_CHANGES = f"No change of model or version has {FEWEST_SESSIONS} sessions on each side yet."

_FINDINGS = {"differs": "differs", "no_clear_difference": "not clear", "too_few": "too few"}
_LABEL = 23
_HEAD = ("", "A", "B", "B/A", "95% interval", "finding")


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    yield comparison.sentence
    yield from comparison.omissions
    a, b = comparison.a, comparison.b
    if all(each.a is None for each in comparison.metrics):
        return
    yield ""
    yield f"A is {a.selector}"
    yield f"B is {b.selector}"
    yield ""
    for label, in_a, in_b, ratio, interval, finding in (_HEAD, *_rows(comparison)):
        yield f"{label:<{_LABEL}} {in_a:>10} {in_b:>10} {ratio:>6}  {interval:<14} {finding}".rstrip()
    yield ""
    yield from _notes(comparison)


def comparison_markdown(comparison: Comparison) -> Iterator[str]:
    yield from map(words, (comparison.sentence, *comparison.omissions))
    if any(each.a is not None for each in comparison.metrics):
        yield bullets([f"A is {code(comparison.a.selector)}", f"B is {code(comparison.b.selector)}"])
        yield table(_HEAD, ([*map(words, row)] for row in _rows(comparison)))
        yield words(" ".join(_notes(comparison)))


def _rows(comparison: Comparison) -> Iterator[list[str]]:
    """The cells under _HEAD."""
    a, b = comparison.a, comparison.b
    yield from map(_metric, comparison.metrics)
    yield _row("tokens per session", "{:,}".format, a.tokens_per_session, b.tokens_per_session)
    yield _row("tokens per change", "{:,}".format, a.tokens_per_change, b.tokens_per_change)
    if a.cost and b.cost:
        yield _row("dollars in all", dollars, a.cost.cost_usd, b.cost.cost_usd)
        yield _row("dollars per change", dollars, a.cost.cost_per_change_usd, b.cost.cost_per_change_usd)
        yield _row("read from cache", "{:.1%}".format, a.cost.cache_share, b.cost.cache_share)


def _notes(comparison: Comparison) -> Iterator[str]:
    a, b = comparison.a, comparison.b
    yield f"A rate differs when its whole interval is above {MARGIN} or below {1 / MARGIN}. Rates are"
    yield "weighted so that neither a long session nor the mix of projects decides."
    if a.cost and b.cost:
        unpriced = a.cost.unpriced_sessions, b.cost.unpriced_sessions
        unknown = " They leave out {:,} of A's sessions and {:,} of B's, whose cost is unknown."
        yield "Dollars are list prices." + (unknown.format(*unpriced) if any(unpriced) else "")
    if comparison.single_day:
        yield "One side lies within a single day, and days vary: repeat this on another."


def newest_change(changes: Sequence[Change]) -> Change:
    """The newest that has enough sessions, or else the newest."""
    return max(changes, key=lambda each: (each.comparison.finding != "too_few", each.at))


def changes_lines(
    changes: Sequence[Change], projects: Sequence[str], flags: Sequence[str] = ()
) -> Iterator[str]:
    if not changes:
        yield NO_CHANGES
        yield "To compare the last week with the time before: nukez compare --since 7d"
        return
    yield from comparison_lines(newest_change(changes).comparison)
    yield ""
    yield "The changes in your history, the newest first:"
    for change in reversed(changes):
        yield f"  {day(change.at)}  {_FINDINGS[change.comparison.finding]:<9}  {_title(change)}"
        yield f"    {change.comparison.command(projects, flags)}"


def changes_markdown(changes: Sequence[Change]) -> Iterator[str]:
    if not changes:
        yield NO_CHANGES
        return
    yield from comparison_markdown(newest_change(changes).comparison)
    rows = (
        (day(each.at), words(_title(each)), _FINDINGS[each.comparison.finding]) for each in reversed(changes)
    )
    yield table(("day", "change", "finding"), rows)


def _title(change: Change) -> str:
    onset = change.other_onset
    return change.title + (f", but since {day(onset)}, not since this change" if onset else "")


def unmatched_lines(selectors: Sequence[Selector], sessions: Sequence[Session]) -> Iterator[str]:
    """A term that no session fits is usually mistyped, so say what there is."""
    models = models_among(sessions, *(each.terms.get("model") for each in selectors))
    for key, value in dict.fromkeys(term for selector in selectors for term in selector.terms.items()):
        if not any(Selector({key: value}).fits(each, models) for each in sessions):
            values = filter(None, (value_of(each, key) for each in sessions))
            known = Counter(map(models.__getitem__, values) if key == "model" else values)
            if key == "date" and known:
                yield f"No session has {key}={value}. They run from {min(known)} to {max(known)}."
            else:
                usual = ", ".join(name for name, _ in known.most_common(10))
                yield f"No session has {key}={value}." + (f" The most usual are: {usual}." if usual else "")


def _metric(metric: MetricAnswer) -> list[str]:
    rate, finding = metric.rate, _FINDINGS[metric.finding]
    ratio = "-" if metric.ratio is None else f"{metric.ratio:.2f}"
    interval = "" if metric.low is None else f"{metric.low:.2f} to {metric.high:.2f}"
    return [rate.label, rate.format(metric.a), rate.format(metric.b), ratio, interval, finding]


def _row(label: str, form: Callable[[float], str], *values: float | None) -> list[str]:
    return [label, *("-" if each is None else form(each) for each in values), "", "", ""]
