"""The policy's JSON Schema says what the parser does."""

import json
import re

import jsonschema
import pytest

from harness.variants import REPOSITORY

pytestmark = pytest.mark.variants("seccomp")

# How the parser says that a key, a type or a spelling is wrong. All else is beyond the schema.
BAD_FORM = re.compile(
    r"unknown key|expected (a|an|true|the number) .*, found|is missing|missing; add|version 1 only"
    r"|is not a (size|duration|number|whole)|is not UID|is neither"
)
ODD_VALUES = [None, True, 7, "kill", [], ["x"], [7], {}, {"x": "y"}, {"x": 7}]
SPELLINGS = {
    "limits.memory": ["512M", "1.5 GiB", "2gb", "unlimited", "5000000", "5X", "M", "1.G", "-1G", "1G ", -1],
    "limits.timeout": ["500ms", "5 m", "1H", "90", 0.5, "5d", "1h30m", ""],
    "limits.cpus": [0.5, "2", "two", "2 cores"],
    "user": [0, "1000:1000", "root", "1:", "1:2:3"],
    "on_deny": ["continue", "stop"],
    "version": [1, 2, "1"],
    "files.read": [[{"path": "/usr", **more}] for more in ({}, {"at": "/x"}, {"optional": 1}, {"a": ""})],
    "files.scratch": [[{"at": "/x", "noexec": True}], [{"noexec": True}]],
    "network.allow": [[{"host": "a.example.com", "methods": methods}] for methods in (["GET"], "GET", [1])],
    "secrets": [{"KEY": {"env": "HOME", "hosts": ["a.example.com"]}}, {"KEY": {"env": "HOME"}}],
    "files": [{"wirte": []}, []],
    "files.read.path": ["/usr"],
    "unknown": [1],
}


@pytest.fixture
def validator(sandbox):
    schema = json.loads(sandbox.cli("policy", "schema", check=True).stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def keys_of(schema):
    for name, value in schema["properties"].items():
        yield from (f"{name}.{key}" for key in value["properties"]) if "properties" in value else [name]


def policy_with(key, value):
    for name in reversed(key.split(".")):
        value = {name: value}
    return {"version": 1, **value}


def test_the_schema_and_the_parser_agree(sandbox, validator):
    policies = [{}, []]
    policies += [policy_with(key, value) for key in keys_of(validator.schema) for value in ODD_VALUES]
    policies += [policy_with(key, value) for key, values in SPELLINGS.items() for value in values]
    for number, policy in enumerate(policies):
        (sandbox.work / f"{number}.json").write_text(json.dumps(policy))
    script = 'for n in $(seq 0 $1); do "$0" policy check $n.json > /dev/null 2> $n.error; done; true'
    sandbox.host("sh", "-c", script, sandbox.sentryrun, str(len(policies) - 1), check=True)
    for number, policy in enumerate(policies):
        error = (sandbox.work / f"{number}.error").read_text()
        assert validator.is_valid(policy) == (not BAD_FORM.search(error)), (policy, error)


def test_what_we_ship_and_print_is_valid(sandbox, validator):
    for path in [*REPOSITORY.glob("examples/*.json"), *REPOSITORY.glob("presets/*.json")]:
        text = re.sub(r"^\s*//.*|\s//\s.*", "", path.read_text(), flags=re.M)
        validator.validate(json.loads(re.sub(r",(\s*[]}])", r"\1", text)))
    policy = {"$schema": "policy.schema.json", "version": 1, "files": {"read": [{"path": ".", "at": "/x"}]}}
    validator.validate(policy)
    printed = sandbox.cli("policy", "check", "-", input=json.dumps(policy), check=True).stdout
    validator.validate(json.loads(printed))


def test_the_manual_has_every_key(validator):
    manual = "".join((REPOSITORY / f"docs/{page}.md").read_text() for page in ("policy", "network", "limits"))
    cells = " ".join(re.findall(r"^\| ([^|]*)\|", manual, re.M))
    for key in keys_of(validator.schema):
        assert re.search(rf"`{re.escape(key.removeprefix('limits.'))}(\.NAME)?`", cells), key
