"""The table for one kind of outage, and the promises that it is held to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from audit import Audit
from load import Request
from setups import App

COMMIT_MAY_BE_LOST = "lost_commit"  # pgheal's reason

HEADINGS = ("requests", "failed", "connect", "read", "order", "history", "worst s", "ping ms")
LEGEND = """\
connect, read, order: failed requests, by whether they failed to connect, or else by their kind
history: sessions that pgheal refused because a failover may have lost their commit
worst s: the slowest request; ping ms: the slowest request that uses no database"""


@dataclass
class Outcome:
    app: App
    requests: list[Request]
    pings: list[Request]
    refusals: Counter[str]
    audit: Audit

    @property
    def label(self) -> str:
        return f"{self.app.setup.name:15}{self.app.policy:13}"

    @property
    def failures(self) -> list[Request]:
        return [request for request in self.requests if not request.succeeded]

    @property
    def failures_by_kind(self) -> Counter[str]:
        return Counter("connect" if r.failed_to_connect else r.kind for r in self.failures)


def slowest(requests: Sequence[Request]) -> float:
    return max(request.ended - request.began for request in requests)


def row(outcome: Outcome) -> str:
    by_kind = outcome.failures_by_kind
    cells = (
        len(outcome.requests),
        len(outcome.failures),
        *(by_kind[kind] for kind in ("connect", "read", "order")),
        outcome.refusals[COMMIT_MAY_BE_LOST] if outcome.app.has_pgheal else "",
        f"{slowest(outcome.requests):.2f}",
        f"{1000 * slowest(outcome.pings):.0f}" if outcome.pings else "",
    )
    notes = [f"{reason} {count}" for reason, count in outcome.refusals.most_common()]
    if outcome.audit.lost_in_failover:
        notes.append(f"(the failover lost {outcome.audit.lost_in_failover} orders)")
    if outcome.audit.violations:
        notes.append(f"(audit: {outcome.audit.violations[0]})")
    return f"{outcome.label}{''.join(f'{cell:>9}' for cell in cells)}  {', '.join(notes)}".rstrip()


def print_table(title: str, outcomes: Sequence[Outcome]) -> None:
    print(f"\n{title}")
    print(f"{'set-up':15}{'policy':13}{''.join(f'{h:>9}' for h in HEADINGS)}  pgheal's refusals")
    print("\n".join(map(row, outcomes)), flush=True)


def broken_promises(outcomes: Sequence[Outcome]) -> Iterator[str]:
    bare = {o.app.setup.name: len(o.failures) for o in outcomes if not o.app.has_pgheal}
    for outcome in (o for o in outcomes if o.app.has_pgheal):
        failures, refusals = len(outcome.failures), sum(outcome.refusals.values())
        problems = outcome.audit.violations[:5]
        if outcome.failures_by_kind["connect"]:
            problems.append("a request failed to connect")
        if failures > refusals:
            problems.append(f"{failures} requests failed for {refusals} refusals")
        if failures > bare.get(outcome.app.setup.name, failures):
            problems.append("more requests failed than without pgheal")
        if not all(ping.succeeded for ping in outcome.pings):
            problems.append("a request that uses no database failed")
        yield from (f"{outcome.label}{problem}" for problem in problems)
