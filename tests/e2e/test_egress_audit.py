"""What the audit log and the result say of the network."""

import pytest

from harness.outside import PORT, REMOTE
from harness.reports import read_audit, run_for_result

pytestmark = pytest.mark.variants("user")

HOST = "api.example.com"
VALUE = "sk-test-not-for-the-log"
NETWORK_EVENTS = ("resolve", "connect", "request", "secret", "deny")


def audited(outside, script, **policy):
    """Gives the network's events, without their times and pids, and the result."""
    path = outside.sandbox.outside / "audit"
    options = [*outside.policy(**policy), "--audit", path]
    _, result = run_for_result(
        outside.sandbox, "bash", "-c", script, options=options, env={"REAL": VALUE}, check=True
    )
    assert VALUE not in path.read_text()
    events = [event for event in read_audit(path) if event["event"] in NETWORK_EVENTS and "miss" not in event]
    for event in events:
        assert event.pop("time") and event.pop("pid") > 1
    return events, result


def by_curl(event, target, **fields):
    return {"event": event, "process": "curl", "target": target, **fields}


def test_each_step_of_a_request_is_logged(outside):
    outside.web()
    events, _ = audited(
        outside,
        f'curl -4 -sSf -H "Authorization: Bearer $KEY" https://{HOST}/v1/thing',
        secrets={"KEY": {"env": "REAL", "hosts": [HOST]}},
        trust=[outside.ca],
    )
    assert events == [
        by_curl("resolve", HOST),
        by_curl("connect", f"{HOST}:443", address=f"{REMOTE}:443"),
        by_curl("request", f"{HOST}:443", method="GET", path="/v1/thing"),
        by_curl("secret", f"{HOST}:443", name="KEY"),
    ]


def test_each_refusal_is_logged_and_in_the_result(outside):
    server = outside.web(80)
    script = f"curl other.example.com; curl {HOST}:81; curl {REMOTE}; curl -X PUT {HOST}/thing"
    events, result = audited(outside, script, allow=[{"host": HOST, "methods": ["GET"]}])
    logged = [(event["op"], event["target"], event["fix"]) for event in events if event["event"] == "deny"]
    refusals = list(dict.fromkeys(logged))
    assert refusals[:3] == [
        ("resolve", "other.example.com", "--allow other.example.com"),
        ("connect", f"{HOST}:81", f"--allow {HOST}:81"),
        ("connect", f"{REMOTE}:80", f"--allow {REMOTE}:80"),
    ]
    assert [refusal[:2] for refusal in refusals[3:]] == [("request", f"{HOST}:80")]
    assert {event["process"] for event in events} == {"curl"}
    denials = [denial for denial in result["denials"] if not denial["miss"]]
    assert [(denial["op"], denial["target"], denial["fix"]) for denial in denials] == refusals
    assert (result["sent_bytes"], result["received_bytes"], server.requests) == (0, 0, [])


def test_the_result_counts_the_bytes_each_way(outside):
    def talk(connection):
        connection.makefile("rb").read(300_000)
        connection.sendall(bytes(70_000))

    outside.serve(talk=talk)
    script = f"exec 3<>/dev/tcp/{HOST}/{PORT}; yes | head -c 300000 >&3; cat <&3 > /dev/null"
    _, result = audited(outside, script, allow=[f"{HOST}:{PORT}"])
    assert (result["sent_bytes"], result["received_bytes"]) == (300_000, 70_000)
