"""Two `tollbar serve` processes on one PostgreSQL database."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import psycopg
import pytest

from tests.helpers.lab import call, lab, ran
from tests.helpers.processes import ROOT, tollbar, wait_for
from tollbar.store.credentials import credential_id

pytestmark = pytest.mark.heavy


@pytest.fixture
def hosts(postgres, cluster, tmp_path):
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        starting = [pool.submit(lab, tmp_path / name, postgres) for name in "ab"]
        pair = [stack.enter_context(each.result()) for each in starting]
        yield pair
        for served in pair:
            assert "Traceback" not in served.log
            assert cluster.password not in served.log


def query(url, sql):
    with psycopg.connect(url) as connection:
        return connection.execute(sql).fetchall()


def error_class(reply):
    return reply.json()["error"]["class"]


def test_they_spend_one_budget_exactly(hosts):
    token = hosts[0].token("owner", "*=*:100")

    def attempts(served):
        client = served.client(token)
        return [call(client, "run").status_code for _ in range(25)]

    with ThreadPoolExecutor(16) as pool:
        statuses = Counter(status for each in pool.map(attempts, hosts * 8) for status in each)
    assert statuses == {200: 100, 403: 300}
    first, second = (len(ran(served)) for served in hosts)
    assert first + second == 100
    assert first and second


def test_once_one_has_answered_the_other_holds_what_comes_after(hosts, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{hosts[0].folder / 'site'}:{ROOT}")
    add = ["rule", "add", "--db", hosts[0].db, "--tools", "lab_run", "--approval", "lab.approve"]
    tollbar(hosts[0].folder, *add, "after-fill", "--after", "lab_fill").check_returncode()
    once = ["once", "--after", "lab_run", "--when", "args.text == 'once'"]
    tollbar(hosts[0].folder, *add, *once).check_returncode()

    def read_then_run(number):
        token = hosts[0].token(episode=f"read-{number}")
        first, second = (hosts[(number + step) % 2].client(token) for step in (0, 1))
        assert call(second, "run").status_code == call(first, "fill", size=1).status_code == 200
        return error_class(call(second, "run"))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read_then_run, range(16))) == {"ApprovalRequired"}
        for number in range(10):
            token = hosts[0].token(user="racer", episode=f"race-{number}")
            clients = [served.client(token) for served in hosts * 4]
            replies = pool.map(lambda client: call(client, "run", text="once"), clients)
            assert Counter(each.status_code for each in replies) == {200: 1, 403: 7}
    assert sum(len(ran(served)) for served in hosts) == 16 + 10


def test_they_replay_each_other_s_task_ids(hosts):
    token = hosts[0].token()
    first, second = (served.client(token) for served in hosts)
    answer = call(first, "run", "once", text="hello").json()
    assert call(second, "run", "once", text="hello").json() == answer

    def race(client):
        return {call(client, "run", f"race-{number}").status_code for number in range(30)}

    with ThreadPoolExecutor(2) as pool:
        assert set().union(*pool.map(race, (first, second))) <= {200, 409}
    assert set(Counter(ran(hosts[0]) + ran(hosts[1])).values()) == {1}


def test_a_task_is_running_while_its_host_lives_and_indeterminate_after(hosts, cluster):
    token = hosts[0].token()
    first, second = (served.client(token) for served in hosts)

    def verdict():
        return error_class(call(second, "hold", "held", name="a"))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(call, first, "hold", "held", name="a")
        wait_for((hosts[0].folder / "began-a").exists)
        assert verdict() == "TaskRunning"
        cluster.stop()
        cluster.start()
        wait_for(lambda: "in reach again" in hosts[0].log)
        assert verdict() == "TaskRunning"
        hosts[0].kill()
    wait_for(lambda: verdict() == "TaskIndeterminate", 10)
    assert not (hosts[1].folder / "began-a").exists()


def test_both_refuse_a_revoked_token_on_the_next_request(hosts):
    token = hosts[0].token()
    clients = [served.client(token) for served in hosts]
    assert [call(client, "run").status_code for client in clients] == [200, 200]
    hosts[0].admin.sessions.revoke(credential_id(token))
    assert [call(client, "run").status_code for client in clients] == [401, 401]


def test_a_database_restart_under_load_loses_nothing_and_needs_no_help(hosts, cluster, postgres):
    token, done, numbers = hosts[0].token(), threading.Event(), count()
    answers = {served: [] for served in hosts}

    def load(served):
        client = served.client(token)
        while not done.is_set():
            task = f"task-{next(numbers)}"
            answers[served].append((call(client, "run", task).status_code, f"a2a:work:{task}"))

    def until_each_answers(status):
        def enough(served, since):
            return sum(seen == status for seen, _ in answers[served][since:]) >= 20

        marks = [(served, len(answers[served])) for served in hosts]
        wait_for(lambda: all(enough(*mark) for mark in marks))

    with ThreadPoolExecutor(12) as pool:
        loads = [pool.submit(load, served) for served in hosts * 6]
        try:
            for _ in range(2):
                until_each_answers(200)
                cluster.stop()
                assert [served.client().get("/v1/health").status_code for served in hosts] == [
                    503
                ] * 2
                until_each_answers(503)
                cluster.start()
            until_each_answers(200)
        finally:
            done.set()
    assert not any(each.exception() for each in loads)

    seen = [answer for each in answers.values() for answer in each]
    receipts = dict(query(postgres, "SELECT id, status FROM receipts"))
    effects = ran(hosts[0]) + ran(hosts[1])
    assert {status for status, _ in seen} == {200, 503}
    assert {receipts.get(id) for status, id in seen if status == 200} == {"completed"}
    assert len(set(effects)) == len(effects)
    # A charge whose commit was made, and whose answer the restart lost, is refunded and denied.
    charged = {id for id, status in receipts.items() if status != "denied"}
    assert set(effects) == charged
    assert query(postgres, "SELECT MAX(total) FROM meters") == [(len(charged),)]
    assert [served.stop() for served in hosts] == [0, 0]
