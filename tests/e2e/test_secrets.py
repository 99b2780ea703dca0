"""Guard N6: a secret's value reaches its hosts, and nothing of the workload's."""

import base64
import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from harness.outside import request, statuses
from harness.processes import helpers_of, name_of, wait_until

pytestmark = pytest.mark.variants("user", "asan")

HOST = "api.example.com"
VALUE = "sk-test-" + secrets.token_urlsafe(24)
PLACEHOLDER = "stand-in"


def with_secret(outside, **fields):
    secret = {"env": "REAL", "hosts": [HOST], **fields}
    return {"secrets": {"KEY": secret}, "trust": [outside.ca], "env": {"REAL": VALUE}}


def basic(password, user="me"):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
            if line.split()[1].startswith("rw") and end - start < 1 << 28:
                memory.seek(start)
                yield memory.read(end - start)


@pytest.mark.variants("seccomp")
def test_n6_the_server_gets_the_value_and_nothing_inside_holds_it(sandbox, outside):
    def answer(exchange):
        if not exchange.headers["Authorization"]:
            exchange.reply(status=401, headers={"WWW-Authenticate": "Basic"})
        else:
            exchange.reply(b"" if "git" in exchange.path else str(exchange.headers).encode())

    server = outside.web(answer=answer)
    script = f"""
cd /tmp
curl -sSf -H "Authorization: Bearer $KEY" https://{HOST}/curl > curl
git ls-remote "https://me:$KEY@{HOST}/git" > git
node -e 'fetch("https://{HOST}/node", {{headers: {{authorization: "Bearer " + process.env.KEY}}}})
    .then(reply => reply.text()).then(console.log)' > node
/usr/bin/python3 -c 'import os, requests
headers = {{"Authorization": "Bearer " + os.environ["KEY"]}}
print(requests.get("https://{HOST}/python", headers=headers).text)' > python
cat curl node python /proc/[0-9]*/environ /etc/sentryrun/*.pem | tr -d '\\n'
printf '\\n%s\\n' "$KEY"
read -r line
"""
    audit = sandbox.outside / "audit"
    options = [*outside.policy(trust=[outside.ca]), "--secret", f"KEY@{HOST}", "--audit", audit]
    run = sandbox.start("bash", "-ec", script, options=options, env={"KEY": VALUE}, stdin=subprocess.PIPE)
    seen_inside, placeholder = run.stdout.readline(), run.stdout.readline().strip()
    assert placeholder, run.communicate()[1]
    assert (placeholder[:8], len(placeholder)) == (VALUE[:8], len(VALUE))
    assert seen_inside.count(f"Bearer {placeholder}") == 3
    assert VALUE not in seen_inside
    assert "PRIVATE KEY" not in seen_inside
    sent = {seen.target.split("/")[1]: seen.headers["Authorization"] for seen in server.requests}
    assert sent == {**dict.fromkeys(["curl", "node", "python"], f"Bearer {VALUE}"), "git": basic(VALUE)}

    # The stubs of ended commands are reaped in the background. Three helpers, the template and bash stay.
    wait_until(lambda: len(list(helpers_of(run.pid))) == 5)
    processes = {pid: name_of(pid) for pid in helpers_of(run.pid)}
    assert {"sr-sentry", "sr-stub"} <= set(processes.values())
    # The gofers let only root read their memory.
    for pid, name in processes.items():
        assert VALUE.encode() not in Path(f"/proc/{pid}/cmdline").read_bytes()
        if os.geteuid() == 0 or name in ("sr-sentry", "sr-stub"):
            memory = list(memory_of(pid))
            assert any(VALUE.encode() in part for part in memory) == (name == "sr-net"), name
            assert name != "sr-sentry" or any(placeholder.encode() in part for part in memory)

    assert VALUE not in run.communicate("\n")[1] + audit.read_text()
    events = [json.loads(line)["event"] for line in audit.read_text().splitlines()]
    assert {"resolve", "connect", "request", "secret"} <= set(events)


def test_n6_the_value_goes_only_into_headers_for_its_hosts_over_tls(outside):
    secure, plain = outside.web(), outside.web(80)
    script = f"""
send() {{ curl -sSf -o /dev/null -H "X-Key: <$KEY>" "$@"; }}
send -u "me:$KEY" -d "$KEY" "https://{HOST}/?$KEY"
send -X TRACE https://{HOST}/
send -d x -H "X-HTTP-Method-Override: trace" https://{HOST}/
send https://other.example.com/
send https://inspected.example.com/
send http://{HOST}/
"""
    allow = ["other.example.com", {"host": "inspected.example.com", "methods": ["GET"]}]
    outside.shell(script, allow=allow, **with_secret(outside, placeholder=PLACEHOLDER))
    first, *others = secure.requests + plain.requests
    assert (first.headers["X-Key"], first.headers["Authorization"]) == (f"<{VALUE}>", basic(VALUE))
    assert (first.target, first.body) == (f"/?{PLACEHOLDER}", PLACEHOLDER.encode())
    assert [seen.headers["X-Key"] for seen in others] == [f"<{PLACEHOLDER}>"] * 5

    outside.shell(f'curl -sSf -H "X-Key: $KEY" http://{HOST}/', **with_secret(outside, plaintext=True))
    assert plain.requests[-1].headers["X-Key"] == VALUE


def test_n6_a_secret_does_not_widen_an_http_rule_or_reach_an_unverified_server(outside):
    server = outside.web()
    script = f"""
for method in GET PUT; do
    curl -so /dev/null -w "%{{http_code}} " -X $method -H "X-Key: $KEY" https://{HOST}/
done
"""
    allow = [{"host": "*.example.com", "methods": ["GET"]}]
    assert outside.shell(script, allow=allow, **{**with_secret(outside), "trust": []}) == "502 403 "
    assert server.requests == []
    assert outside.shell(script, allow=allow, **with_secret(outside)) == "200 403 "


@pytest.mark.parametrize("fields", [{}, {"placeholder": PLACEHOLDER}], ids=["same length", "another length"])
def test_n6_the_value_turns_back_in_replies(outside, fields):
    def answer(exchange):
        body = f"<{VALUE}|{exchange.headers['Authorization']}|{VALUE[:9]}".encode()
        if exchange.path == "/chunks":
            exchange.start_chunks()
            for byte in body:
                exchange.send_chunk(bytes([byte]))
            exchange.wfile.write(f"0\r\nX-Echo: {VALUE}\r\n\r\n".encode())
        elif exchange.path == "/until-close":
            exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + body)
            exchange.close_connection = True
        else:
            exchange.reply(body, headers={"X-Echo": VALUE})

    server = outside.web(answer=answer)
    script = f"""
echo "$KEY"
curl -sSi --compressed -u "me:$KEY" https://{HOST}/{{counted,chunks,counted,until-close}}
curl -sSi --http1.0 -u "me:$KEY" https://{HOST}/counted
"""
    placeholder, replies = outside.shell(script, **with_secret(outside, **fields)).split("\n", 1)
    assert VALUE not in replies
    assert replies.count(f"<{placeholder}|{basic(placeholder)}|{VALUE[:9]}") == 5
    assert replies.count(f"X-Echo: {placeholder}") == 4
    assert server.connections == 2
    assert server.requests[0].headers.get_all("Accept-Encoding") == ["identity"]


def test_n6_no_choice_of_user_name_brings_the_value_back_in_base64(outside):
    outside.web(answer=lambda exchange: exchange.reply(exchange.headers["Authorization"].encode() + b"\n"))
    requests = [request("GET /", f"Authorization: {basic(PLACEHOLDER, 'u' * size)}") for size in range(40)]
    how = with_secret(outside, placeholder=PLACEHOLDER)
    (replies,) = outside.converse(443, b"".join(requests), over_tls=True, **how)
    assert statuses(replies) == [200] * 40
    for size in range(3):
        assert basic(VALUE, "u" * size)[-30:-6].encode() not in replies


def test_n6_earlier_credentials_cannot_hide_the_start_of_a_value_from_the_mask(outside):
    outside.web(answer=lambda exchange: exchange.reply(exchange.headers["Authorization"].encode()))
    start = PLACEHOLDER + "-" * (-len(VALUE) % 3)
    passwords = [start + VALUE[:3], *(f"{PLACEHOLDER}/{n}" for n in range(40)), start + PLACEHOLDER]
    requests = [request("GET /", f"Authorization: {basic(password)}") for password in passwords]
    how = with_secret(outside, placeholder=PLACEHOLDER)
    replies = outside.converse(443, *requests, over_tls=True, **how)
    assert basic(passwords[0]).encode() in replies[0]
    assert statuses(replies[-1]) == [200]
    assert base64.b64encode(VALUE[3:30].encode()) not in replies[-1]


def test_n6_how_a_reply_is_cut_up_does_not_tell_a_right_guess_from_a_wrong_one(outside):
    def answer(exchange):
        exchange.start_chunks()
        exchange.send_chunk(b"stored: " + exchange.path[1:].encode())
        exchange.send_chunk(b"")

    outside.web(answer=answer)
    guesses = [VALUE[:9], VALUE[:8] + "."]
    requests = [request(f"GET /{guess}") for guess in guesses]
    right, wrong = outside.converse(443, *requests, over_tls=True, **with_secret(outside))
    assert statuses(right) == [200]
    assert [len(line) for line in right.splitlines()] == [len(line) for line in wrong.splitlines()]


def test_n6_the_value_turns_back_in_a_websocket_frame_that_comes_in_parts(outside):
    value = VALUE.encode()
    frames = b"\x81%c%b\x82\x7e\x01\x00%b" % (len(value), value, value.rjust(256, b"x"))

    def answer(exchange):
        exchange.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
        for byte in frames:
            exchange.wfile.write(bytes([byte]))

    server = outside.web(answer=answer)
    offer = request("GET /", "Upgrade: websocket", "Sec-WebSocket-Extensions: permessage-deflate")
    how = with_secret(outside, placeholder=PLACEHOLDER)
    (reply,) = outside.converse(443, offer, over_tls=True, **how)
    assert reply.endswith(frames.replace(value, PLACEHOLDER.encode().ljust(len(value), b"*")))
    assert "Sec-WebSocket-Extensions" not in server.requests[0].headers


def test_a_file_is_read_again_when_it_changes_and_is_hidden_in_a_grant(sandbox, outside):
    file, fresh = sandbox.work / "token", sandbox.work / "fresh"
    file.write_text(f"{VALUE}\n")
    server = outside.web(
        answer=lambda exchange: exchange.reply(f"{VALUE} {exchange.headers['X-Key']}\n".encode())
    )
    script = (
        f'cat token || echo "$KEY"; while read -r line; do curl -sS -H "X-Key: $KEY" https://{HOST}/; done'
    )
    options = [*outside.policy({"KEY": {"file": file, "hosts": [HOST]}}, trust=[outside.ca]), "--read", "."]
    run = sandbox.start("bash", "-c", script, options=options, stdin=subprocess.PIPE)
    placeholder = run.stdout.readline().strip()
    assert placeholder != VALUE

    def replace():
        fresh.write_text("the-third-and-longest-of-the-values")
        fresh.replace(file)

    for change in (lambda: None, lambda: file.write_text("the-second-value\r\n"), replace, file.unlink):
        change()
        print(file=run.stdin, flush=True)
        assert run.stdout.readline().split() == [placeholder] * 2
    values = [VALUE, "the-second-value", *["the-third-and-longest-of-the-values"] * 2]
    assert [seen.headers["X-Key"] for seen in server.requests] == values


def test_a_secret_that_cannot_be_kept_stops_the_launch_by_name(sandbox):
    flag = ["--secret", f"KEY@{HOST}"]
    for options, environment, cause in [
        (flag, {}, "secrets.KEY: $KEY is not set"),
        (flag, {"KEY": ""}, "secrets.KEY: $KEY is empty"),
        (flag, {"KEY": f"{VALUE}\r\nX-More: 1"}, "secrets.KEY: $KEY holds a line break"),
        ([*flag, "-e", "COPY"], {"KEY": VALUE, "COPY": f"Bearer {VALUE}"}, "would find its value in $COPY"),
        (["--secret", f"KEY={VALUE}@{HOST}"], {}, "never written in a flag"),
        (["--secret", VALUE], {}, "expected NAME@HOST"),
    ]:
        done = sandbox.run("echo", "ran", options=options, env=environment)
        assert (done.returncode, done.stdout) == (125, "")
        assert cause in done.stderr
        assert VALUE not in done.stderr


@pytest.mark.variants("seccomp")
def test_only_a_run_that_inspects_has_an_authority_and_each_has_its_own(sandbox):
    script = "echo $KEY; cat $NODE_EXTRA_CA_CERTS /dev/null"
    assert sandbox.shell(script, options=["--allow", HOST], check=True).stdout == "\n"
    first, second = (
        sandbox.shell(script, options=["--secret", f"KEY@{HOST}"], env={"KEY": VALUE}).stdout.split("\n", 1)
        for _ in range(2)
    )
    assert first[0] != second[0]
    assert first[1] != second[1]


@pytest.mark.variants("seccomp")
def test_only_the_net_gofer_loads_the_libraries_for_tls_and_dns(sandbox):
    libexec = sandbox.sentryrun.parent / "libexec"
    for program in (sandbox.sentryrun, libexec / "sr-sentry", libexec / "sr-gofer", libexec / "sr-net"):
        loaded = re.findall(r"lib(?:ssl|crypto|cares)\b", sandbox.host("ldd", program, check=True).stdout)
        assert bool(loaded) == (program.name == "sr-net")
