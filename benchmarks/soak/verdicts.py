"""Each verdict reads the evidence, and gives what it saw and a list of the faults."""

import json
import operator
from bisect import bisect_left
from collections import Counter
from contextlib import suppress

from stack import DEADLINE_SECONDS

SLACK_SECONDS = 0.25
LEAST_ANSWERED = 0.8
MOST_GROWTH = {"megabytes": 8, "threads": 3, "descriptors": 4}
_NAMED_FAILURES = {
    *("schema_violation", "constraint_violation", "token_overflow", "timeout", "circuit_open"),
    *("rate_limited", "refusal", "provider_error", "length"),
}


def on_time(seen):
    """Slack is for work, so on a busy machine it stretches as the scheduler stretched all work."""

    def slowdown(result):
        first = max(bisect_left(seen.scheduling, (result.began,)) - 1, 0)
        last = min(bisect_left(seen.scheduling, (result.ended,)), len(seen.scheduling) - 1)
        _, ran, waited = map(operator.sub, seen.scheduling[last], seen.scheduling[first])
        return 1 + waited / max(ran, 1)

    faults, excused, longest = [], 0, 0
    for result in seen.results:
        longest = max(longest, took := result.ended - result.began)
        if (over := took - DEADLINE_SECONDS) <= SLACK_SECONDS:
            continue
        if over <= SLACK_SECONDS * (factor := slowdown(result)):
            excused += 1
        else:
            faults.append(f"{over:.2f} s late, at a slowdown of {factor:.1f}: {result}")
    return (
        f"deadline {DEADLINE_SECONDS} s; longest {longest:.2f} s (slack {SLACK_SECONDS}); "
        f"{len(faults)} late, {excused} held up by a busy machine"
    ), faults


def right_values(seen):
    faults = [result.wrong for result in seen.results if result.wrong]
    return f"{len(faults)} wrong or invalid", faults


def named_failures(seen):
    def is_named(result):
        if result.outcome == "lost":
            return any(result.began - 1 < kill < result.ended for kill in seen.worker_kills)
        if result.outcome == "database_unavailable":
            return any(
                outage.began < result.ended and result.began < outage.ended + 1
                for outage in seen.outages
                if "PostgreSQL" in outage.killed
            )
        return result.outcome in _NAMED_FAILURES

    failed = [result for result in seen.results if result.outcome not in ("answered", "left")]
    faults = [str(result) for result in failed if not is_named(result)]
    crashes = ("Traceback", "request_failed")
    faults += [line for line in seen.log.splitlines() if any(word in line for word in crashes)]
    counts = Counter(result.outcome for result in failed).most_common()
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts), faults


def audited(seen):
    records = {}
    for line in seen.written_lines:
        with suppress(ValueError):  # a killed worker may tear its last line
            records[line] = json.loads(line)
    written = Counter(line for line in seen.written_lines if line in records)
    finals = (records[line] for line in written.elements() if records[line]["final"])
    in_files = Counter((last["audit_id"], last["user"], last["passed"]) for last in finals)
    in_database, stored = Counter(seen.stored_calls), Counter(seen.stored_lines)
    answered = [result for result in seen.results if result.outcome == "answered"]
    sharing = Counter(result.audit_id for result in answered)
    faults = [
        f"{files} in the files and {rows} in the database: {result}"
        for result in answered
        for files in [in_files[result.audit_id, result.user, True]]
        for rows in [in_database[result.audit_id]]
        if not files == rows == sharing[result.audit_id] == 1
    ]
    found = len(answered) - len(faults)
    faults += [f"not once in each: {line}" for line in (written - stored) + (stored - written)]
    return (
        f"{found:,} of {len(answered):,} answered calls once in each; "
        f"{written.total():,} lines in the files, {stored.total():,} in the database"
    ), faults


def flat(measure):
    def verdict(seen):
        early, late = seen.footprints[0], seen.footprints[-1]
        faults = [f"no {name} at the end" for name in early.keys() - late.keys()]
        series = {
            name: [getattr(rest[name], measure) for rest in seen.footprints if name in rest]
            for name in early
        }
        faults += [
            f"the {name} grew by {values[-1] - values[0]:.0f} {measure}"
            for name, values in series.items()
            if values[-1] - values[0] > MOST_GROWTH[measure]
        ]
        shown = (f"{name} {' '.join(f'{n:.0f}' for n in series[name])}" for name in series)
        return "; ".join(shown), faults

    return verdict


def recovered(seen):
    times = [outage.seconds_to_recover for outage in seen.outages]
    faults = [str(outage) for outage in seen.outages if outage.seconds_to_recover is None]
    kills = Counter(name for outage in seen.outages for name in outage.killed)
    killed = ", ".join(f"{name} {count}" for name, count in kills.items())
    return f"kills: {killed}; the slowest took {max(filter(None, times), default=0):.1f} s", faults


def mostly_answered(seen):
    share = sum(result.outcome == "answered" for result in seen.results) / len(seen.results)
    faults = [] if share >= LEAST_ANSWERED else [f"under {LEAST_ANSWERED:.0%} were answered"]
    return f"{share:.1%} of {len(seen.results):,} calls", faults


VERDICTS = {
    "On time": on_time,
    "Right values": right_values,
    "Named failures": named_failures,
    "Audited": audited,
    "Memory, MB": flat("megabytes"),
    "Threads": flat("threads"),
    "Descriptors": flat("descriptors"),
    "Recovered": recovered,
    "Answered": mostly_answered,
}
