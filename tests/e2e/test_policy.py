"""Policy files, files of variables, `policy check` and `policy why`."""

import json

import pytest

from harness.variants import REPOSITORY

pytestmark = pytest.mark.variants("seccomp", "asan")

PLAIN = """{
  "version": 1,
  "files": {"write": ["."], "read": [{"path": "~", "at": "/data"}], "scratch": ["/s:noexec"]},
  "network": {"allow": ["a.example.com", "db:5432"], "hosts": {"db": "::1"}, "dns": ["127.0.0.1"]},
  "env": {"pass": ["CI"], "set": {"URL": "http://x/*y*/ # café,]"}},
  "user": 7
}"""
RESPELLED = """// The same policy.
{
  "user": "7:7",  # who
  "env": {"set": {"URL": "http://x/*y*/ # caf\\u00e9,]",}, "pass": ["CI", "URL", "CI"]},
  /* over
     two lines */
  "network": {
    "dns": ["127.0.0.1:53"], "hosts": {"DB.": "[0::1]"},
    "allow": [{"host": "db:5432"}, "A.example.com:443", "a.example.com.:80", /* last */ ],
  },
  "files": {
    "scratch": [{"at": "/s/", "noexec": true}],
    "read": ["./", {"at": "/data/.", "path": "../home"}, {"path": "missing", "optional": true}],
    "write": ["${cwd}", {"path": "../work", "at": "."}],
  },
  "version": 1,
}"""
FAULTS = [
    ('"files": {\n"wirte": []}', ':3: files.wirte: unknown key; did you mean "write"?'),
    ('"netwrok": {}', ':2: netwrok: unknown key; did you mean "network"?'),
    ('"files.read": []', ':2: files.read: unknown key; files.read is written {"files": {"read": ...}}'),
    (
        '"files": {"read": [".",\n\n{"path": ".", "optinal": true}]}',
        ":4: files.read.optinal: unknown key; did",
    ),
    ('"user": 1,\n"user": 2', ":3: repeated key '\"user\"'"),
    ('"files": {"read": "."}', ":2: files.read: expected a list"),
    ('"files": []', ":2: files: expected an object"),
    ('"files": {"read": [{"at": "/x"}]}', ':2: files.read: "path" is missing'),
    ('"files": {"read": [".", /* a\nb */\n"missing"]}', ":4: files.read: cannot grant"),
    ('"env": {"set": {"A": "]}\\"",\n"B": 1}}', ":3: env.set.B: expected a string"),
    ('"network": {"allow": [null]}', ":2: network.allow: expected a string or an object, found null"),
    ('"network": {"allow": ["a\\u0000.example.com"]}', ":2: a string may not hold \\u0000"),
    ('"network": {"dns": ["example.com"]}', ":2: network.dns:"),
    ('"network": {"allow": [,]}', ":2: not valid JSON"),
    ('"user": -1', ":2: user:"),
    ('"user": 1.5', ':2: user: "1.5" is not UID'),
    ("/* open", ":2: this comment is never closed"),
    ('"limits": {"memory": "1X"}', ':2: limits.memory: "1X" is not a size'),
    ('"isolation": {"vm": "yes"}', ":2: isolation.vm: expected true or false"),
    ('"network": {"allow": [{"host": "a", "methods": "GET"}]}', ":2: network.allow.methods: expected a list"),
    ('"network": {"allow": [{"host": "a", "paths": ["v1"]}]}', ':2: network.allow: "v1" is not a plain path'),
    ('"network": {"publish": ["80"]}', ':2: network.publish: "80" is not [ADDRESS:]HOSTPORT:PORT'),
    ('"secrets": {"KEY": "value"}', ":2: secrets.KEY: expected an object"),
    ('"secrets": {"KEY": {"hosts": ["a"]}}', ':2: secrets.KEY: give either "env" or "file"'),
    ('"secrets": {"KEY": {"evn": "KEY"}}', ":2: secrets.KEY.evn: unknown key"),
    ('"user": ' + "[" * 100_000, ":2: nested deeper than the limit of 16"),
    ('"user": 0' + " " * 2**20, ": larger than the limit of 1 MiB"),
    ('"files": {"read": [' + '".",' * 513 + "]}", ":2: files.read: a policy holds at most 512 paths"),
    ('"network": {"allow": [' + '"a",' * 10_001 + "]}", ":2: network.allow: a policy holds at most 10000"),
]


def check(sandbox, content):
    (sandbox.work / "p.json").write_bytes(content if isinstance(content, bytes) else content.encode())
    return sandbox.cli("policy", "check", "p.json")


def test_check_prints_the_effective_policy(sandbox):
    printed = json.loads(check(sandbox, PLAIN).stdout)
    limits = printed.pop("limits")  # some depend on the host
    assert (limits["timeout"], limits["processes"], limits["disk"]) == ("unlimited", 4096, 16 << 30)
    assert printed == {
        "version": 1,
        "files": {
            "read": [{"path": str(sandbox.home), "at": "/data"}],
            "write": [str(sandbox.work)],
            "scratch": [{"at": "/s", "noexec": True}],
            **{key: [] for key in ("stage", "deny", "undeny", "protect", "unprotect", "gitconfig")},
        },
        "network": {
            "allow": ["a.example.com", "db:5432"],
            "hosts": {"db": "::1"},
            "dns": ["127.0.0.1:53"],
            **{key: [] for key in ("deny", "private", "trust", "publish", "sockets")},
            "rate": "unlimited",
            "upload": "unlimited",
        },
        "secrets": {},
        "env": {"pass": ["CI"], "set": {"URL": "http://x/*y*/ # café,]"}},
        "user": "7:7",
        "on_deny": "continue",
    }


def test_every_spelling_prints_the_same(sandbox):
    printed = check(sandbox, PLAIN).stdout
    windows = RESPELLED.replace("\n", "\r\n")
    decimal = PLAIN.replace(": 7", ": 7.0")
    for spelling in (printed, decimal, RESPELLED, windows.encode("utf-8-sig"), windows.encode("utf-16")):
        done = check(sandbox, spelling)
        assert (done.stdout, done.stderr) == (printed, "")
    assert sandbox.cli("policy", "check", "-", input=PLAIN).stdout == printed


def test_a_fault_is_named_with_file_line_and_key(sandbox):
    for body, cause in FAULTS:
        done = check(sandbox, '{"version": 1,\n' + body + "}")
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (125, "", 1), body[:80]
        assert "p.json" + cause in done.stderr


def test_only_version_1_is_read(sandbox):
    for content, cause in [("{}", "missing"), ('{"new": 1, "version": 2}', "version 1 only"), ("", "empty")]:
        done = check(sandbox, content)
        assert done.returncode == 125 and cause in done.stderr


def test_the_examples_are_valid(sandbox):
    examples = sorted((REPOSITORY / "examples").glob("*.json"))
    assert examples
    (sandbox.work / "downloads").mkdir()
    for example in examples:
        assert check(sandbox, example.read_bytes()).returncode == 0, example


def test_flags_add_to_a_file_and_replace_its_values_wherever_they_stand(sandbox):
    (sandbox.outside / "data").write_text("beside the policy\n")
    policy = {
        "version": 1,
        "files": {"read": ["data"]},
        "env": {"set": dict.fromkeys("ABC", "file")},
        "user": 5,
    }
    (sandbox.outside / "p.json").write_text(json.dumps(policy))
    options = ["-e", "A=flag", "-e", "B", "--user", "6", "--policy", "../outside/p.json"]
    done = sandbox.shell(f"echo $A $B $C $UID; cat {sandbox.outside}/*", options, env={"B": "passed"})
    assert done.stdout == "flag passed file 6\nbeside the policy\n"


def test_a_file_of_variables_is_read_as_people_write_it(sandbox):
    lines = [
        "# comment",
        "",
        "  export A = one two  # comment",
        "B=x#y=z",
        'C="a\\n\\"b\\" # $HOME"  # comment',
        "D='a\\n",
        "b'",
        "E=",
        "F=#fff",
        "PASSED",
        "UNSET",
    ]
    (sandbox.work / "vars").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    done = sandbox.run("env", "-0", options=["--env-file", "vars"], env={"PASSED": "yes"})
    found = dict(entry.split("=", 1) for entry in done.stdout.split("\0")[:-1])
    expected = {"A": "one two", "B": "x#y=z", "C": 'a\n"b" # $HOME', "D": "a\\n\nb", "E": "", "F": "#fff"}
    assert found.items() >= {**expected, "PASSED": "yes"}.items() and "UNSET" not in found


def test_a_bad_line_of_variables_is_named_without_its_value(sandbox):
    for line in ("TOKEN: hunter2", 'TOKEN="hunter2', "TOKEN='a'hunter2", "=hunter2"):
        (sandbox.work / "vars").write_text(f"A='two\nlines'\n{line}\n")
        done = sandbox.run("true", options=["--env-file", "vars"])
        assert done.returncode == 125 and "vars:3: " in done.stderr and "hunter2" not in done.stderr


def test_why_agrees_with_what_a_run_can_do(sandbox):
    (sandbox.work / "locked").mkdir()
    for path in ("work/file", "work/locked/file", "outside/file", "home/file"):
        (sandbox.folder / path).write_text("before\n")
    (sandbox.work / "escape").symlink_to(sandbox.outside / "file")
    options = ["--write", ".", "--read", "locked"]
    cases = {
        "file": (True, True),
        "locked/file": (True, False),
        "escape": (False, False),
        "../outside/file": (False, False),
        "/bin/sh": (True, False),
        "/etc/passwd": (True, False),
        "/etc/shadow": (False, False),
    }
    for path, (readable, writable) in cases.items():
        for action, test, allowed in (("read", "-r", readable), ("write", "-w", writable)):
            answer = sandbox.cli("policy", "why", *options, action, path)
            assert answer.returncode == (0 if allowed else 1), answer
            assert sandbox.run("test", test, path, options=options).returncode == answer.returncode, answer
    assert sandbox.cli("policy", "why", "read", "~/file").returncode == 1


def test_why_names_the_rule_or_the_remedy(sandbox):
    (sandbox.work / "p.json").write_text('{"version": 1,\n"files": {"write": ["."]}}')
    options = ["--policy", "p.json", "--allow", "*.example.com", "--allow", "10.0.0.0/8:22"]
    for question, status, words in [
        ("write new", 0, f"files.write {sandbox.work} (p.json:2"),
        ("read /srv/data", 1, "--read /srv/data"),
        ("connect https://A.example.com/x", 0, "network.allow *.example.com"),
        ("connect example.com", 1, "--allow example.com:443"),
        ("connect a.example.com:22", 1, "--allow a.example.com:22"),
        ("connect 10.1.2.3:22", 0, "network.allow 10.0.0.0/8:22"),
        ("connect localhost:5432", 1, "--add-host"),
    ]:
        done = sandbox.cli("policy", "why", *options, *question.split())
        assert done.returncode == status and words in done.stdout, done
    for question in ("delete x", "connect *.example.com", "read"):
        assert sandbox.cli("policy", "why", *question.split()).returncode == 125
