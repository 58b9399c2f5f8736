"""The queue's leases and lanes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from control_layer._core.errors import ConflictError, QueueFullError
from control_layer._language.choice import speaking
from control_layer._language.messages import Message, translated
from control_layer._server.http.errors import as_api_error

LONG, OVER = 3600, -1
NO_PROGRESS = ("", 0, 0)


def test_each_job_is_claimed_once_and_a_lane_keeps_its_order(queue):
    added = [queue.add("k", f"lane {n % 6}", {"n": n}, "анна") for n in range(12)]
    assert queue.add("k", "lane 0", {"n": 0}, "анна").id == added[0].id
    with ThreadPoolExecutor(4) as pool:
        claimed = list(filter(None, pool.map(queue.claim, [LONG] * 12)))
    assert sorted(job.arguments["n"] for job in claimed) == list(range(6))
    queue.fail(queue.get(added[2].id), "no")
    assert queue.claim(LONG).arguments == {"n": 8}
    assert [job.id for job in queue.recent(limit=2, before=added[2].id)] == [
        added[1].id,
        added[0].id,
    ]


def test_a_worker_that_lost_its_lease_cannot_write(queue):
    queue.add("k", "lane", {}, "анна")
    slow, successor = queue.claim(OVER), queue.claim(LONG)
    assert not queue.renew(slow, LONG, NO_PROGRESS)
    queue.finish(slow, "stale", NO_PROGRESS)
    queue.give_back(slow)
    assert queue.get(slow.id).status == "running"
    queue.finish(successor, "right", NO_PROGRESS)
    assert queue.get(slow.id).result == "right"


def test_of_a_cancel_and_a_commit_only_the_first_holds(queue):
    for lane in "ab":
        queue.add("k", lane, {}, "анна")
    cancelled, committed = queue.claim(LONG), queue.claim(LONG)
    queue.cancel(cancelled.id, "борис")
    assert (queue.commit(cancelled), queue.commit(committed)) == (False, True)
    assert queue.renew(committed, LONG, ("шаг", 1, 2))
    with pytest.raises(ConflictError, match="too late"):
        queue.cancel(committed.id, "борис")
    queue.reopen(committed)
    assert queue.cancel(committed.id, "борис").status == "cancelling"


def test_a_job_that_kills_its_workers_fails_but_restarts_do_not_count(queue):
    job = queue.add("k", "lane", {}, "анна")
    for _ in range(7):
        queue.give_back(queue.claim(LONG))
    assert sum(queue.claim(OVER) is not None for _ in range(7)) == 5
    assert (queue.get(job.id).status, queue.get(job.id).error[:9]) == ("failed", "5 workers")


def test_a_full_queue_is_a_503(queue, monkeypatch):
    monkeypatch.setattr("control_layer._jobs.queue.MAX_WAITING_JOBS", 1)
    queue.add("k", "a", {}, "анна")
    with pytest.raises(QueueFullError) as raised:
        queue.add("k", "b", {}, "анна")
    told = as_api_error(raised.value)
    assert (told.status_code, told.headers) == (503, {"retry-after": "30"})


def test_what_a_job_says_is_english_and_can_be_translated(queue):
    for lane in "ab":
        queue.add("k", lane, {}, "анна")
    failing, ending = queue.claim(LONG), queue.claim(LONG)
    queue.renew(failing, LONG, (Message("Scoring"), 1, 2))
    queue.fail(failing, Message("{version} is active already.", version="в\0"))
    queue.renew(ending, LONG, (Message("Scoring"), 1, 2))
    queue.commit(ending)
    saving = queue.get(ending.id).step
    queue.finish(ending, {"refusal": Message("The gain is not proved.")}, NO_PROGRESS)
    failed = queue.get(failing.id)
    texts = [failed.step, failed.error, saving, queue.get(ending.id).result["refusal"]]
    with speaking("ru"):
        assert failed.to_dict()["error"] == "в? is active already."
        assert list(map(translated, texts)) == [
            *("Подсчёт оценок", "Версия в? уже действует.", "Сохранение", "Прирост не доказан.")
        ]
