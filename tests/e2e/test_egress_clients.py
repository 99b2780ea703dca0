"""Real clients, with no proxy setting, reach an allowed name and fail on any other."""

import getpass
import io
import json
import os
import shlex
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from harness.outside import PORT

pytestmark = pytest.mark.variants("user")

HOST, OTHER = "pkg.example.com", "other.example.com"
JAVA = """
import java.net.URI;
import java.net.http.*;
class Get {
    public static void main(String[] urls) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(urls[0])).build();
        var reply = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.println(reply.body());
    }
}
"""
CHROMIUM = (
    "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --user-data-dir=$(mktemp -d) --dump-dom $url"
)
# Each prints "hello" if it could fetch from $url.
CLIENTS = {
    "curl": "curl -sSf $url",
    "wget": "wget -qO- $url",
    "node": "node -e 'fetch(process.argv[1]).then(reply => reply.text()).then(console.log)' $url",
    "urllib": "python3 -c 'import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read())' $url",
    "requests": "python3 -c 'import sys, requests; print(requests.get(sys.argv[1]).text)' $url",
    "npm": "npm install --registry $url --no-audit --no-update-notifier --fetch-retries 0 greeting >&2"
    " && cat node_modules/greeting/index.js",
    "pip": "python3 -m pip install --disable-pip-version-check --retries 0 --target . -i $url/simple"
    " greeting >&2 && cat greeting.py",
    "java": f"echo {shlex.quote(JAVA)} > Get.java && java Get.java $url",
    "chromium": CHROMIUM,
}
HEAVY = ("java", "chromium", "npm", "pip")


def archive_for_npm():
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in (
            ("package.json", b'{"name": "greeting", "version": "1.0.0"}'),
            ("index.js", b"hello"),
        ):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def archive_for_pip():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("greeting.py", "'hello'")
        archive.writestr(
            "greeting-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n"
        )
        archive.writestr("greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("greeting-1.dist-info/RECORD", "")
    return content.getvalue()


def answer_as_registry(exchange):
    version = {"name": "greeting", "version": "1.0.0", "dist": {"tarball": f"https://{HOST}/greeting.tgz"}}
    wheel = "/greeting-1-py3-none-any.whl"
    pages = {
        "/greeting": json.dumps({"name": "greeting", "versions": {"1.0.0": version}}).encode(),
        "/greeting.tgz": archive_for_npm(),
        "/simple/greeting/": f'<a href="{wheel}">greeting</a>'.encode(),
        wheel: archive_for_pip(),
    }
    exchange.reply(pages.get(exchange.path, b"hello"), headers={"Content-Type": "text/html"})


@pytest.mark.parametrize("rule", [HOST, {"host": HOST, "methods": ["GET"]}], ids=["untouched", "inspected"])
@pytest.mark.parametrize(
    "client", [pytest.param(name, marks=[pytest.mark.long] if name in HEAVY else []) for name in CLIENTS]
)
def test_a_client_reaches_only_the_allowed_name(sandbox, outside, client, rule):
    server = outside.web(answer=answer_as_registry)
    script = f"""
python3() {{ /usr/bin/python3 "$@"; }}
for url in https://{HOST} https://{OTHER}; do
    cd "$(mktemp -d)"
    ({CLIENTS[client]}) | grep -c hello
done
"""
    options = outside.policy(allow=[rule], trust=[outside.ca])
    if client == "chromium":
        options += ["--read", "/etc/chromium.d"]
    done = sandbox.shell(script, options=options)
    assert done.stdout.split() == ["1", "0"], done.stderr
    assert {seen.headers["Host"] for seen in server.requests} == {HOST}
    assert set(outside.dns.asked) == {HOST}


@pytest.fixture
def repository():
    """Out of the sandbox's folder, which its user comes to own: git serves only its own user's."""
    script = """
git init -q --bare -b main repo.git && git -C repo.git config http.receivepack true
git init -q -b main work && cd work && echo hello > file && git add file
git -c user.name=A -c user.email=a@example.com commit -qm first && git push -q ../repo.git main
"""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
        yield Path(folder, "repo.git")


def test_git_reads_a_forge_over_https_and_pushes_only_if_allowed(outside, repository):
    def answer(exchange):
        path, _, query = exchange.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(repository.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": exchange.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": exchange.headers["Content-Type"] or "",
        }
        command = [shutil.which("git"), "http-backend"]
        output = subprocess.check_output(command, env=variables, input=exchange.current.body)
        head, body = output.split(b"\r\n\r\n", 1)
        exchange.reply(body, headers=dict(line.split(": ", 1) for line in head.decode().split("\r\n")))

    outside.web(answer=answer)
    script = f"""
cd /tmp
git clone -q https://{OTHER}/repo.git || echo refused
git clone -q https://{HOST}/repo.git && cat repo/file
git -C repo push -q origin main:copy && echo pushed || echo refused
"""
    read_only = [
        {"host": HOST, "methods": ["GET"]},
        {"host": HOST, "methods": ["POST"], "paths": ["/**/git-upload-pack"]},
    ]
    assert outside.shell(script, allow=read_only, trust=[outside.ca]).split() == [
        "refused",
        "hello",
        "refused",
    ]
    assert not (repository / "refs/heads/copy").exists()
    assert outside.shell(script, allow=[HOST], trust=[outside.ca]).split() == ["refused", "hello", "pushed"]
    assert (repository / "refs/heads/copy").exists()


@pytest.mark.long
def test_git_clones_over_ssh_with_a_key_that_stays_in_the_hosts_agent(sandbox, outside, repository):
    keys = repository.parent
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
    settings = [f"HostKey={keys}/host", f"AuthorizedKeysFile={keys}/user.pub", "StrictModes=no"]
    daemon = ["/usr/sbin/sshd", "-i", "-f", "/dev/null", *(f"-o{setting}" for setting in settings)]
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    server = outside.serve(
        port=22, talk=lambda peer: subprocess.run(daemon, stdin=peer, stdout=peer, check=False)
    )

    key = sandbox.outside / "key"
    shutil.copy(keys / "user", key)
    script = f"""
cd /tmp
export GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=no'
git clone -q {getpass.getuser()}@{OTHER}:{repository} || echo refused
git clone -q {getpass.getuser()}@{HOST}:{repository} && cat repo/file
"""
    line = sandbox.command_line("bash", "-c", script, options=outside.policy(allow=[f"{HOST}:22"]))
    with_agent = (
        f'ssh-add -q {key} && program=$1 && shift && "$program" --socket $SSH_AUTH_SOCK -e SSH_AUTH_SOCK "$@"'
    )
    done = sandbox.host("ssh-agent", "sh", "-c", with_agent, "sh", *line)
    assert done.stdout.split() == ["refused", "hello"], done.stderr
    assert server.connections == 1


@pytest.mark.long
def test_psql_reaches_a_database_on_the_hosts_loopback(sandbox, outside):
    programs, data = max(Path("/usr/lib/postgresql").glob("*/bin")), sandbox.outside / "data"
    sandbox.host(programs / "initdb", "--no-sync", "-U", "me", "-D", data, check=True)
    server = sandbox.start_on_host(programs / "postgres", "-D", data, "-p", str(PORT), "-k", "")
    assert any("ready to accept" in line for line in server.stderr)
    script = f"""
for host in db other; do
    {programs}/psql -h $host -p {PORT} -U me postgres -Atc 'select 6 * 7' || echo refused
done
"""
    pins = {"db": "127.0.0.1", "other": "127.0.0.1"}
    assert outside.shell(script, allow=[f"db:{PORT}"], hosts=pins).split() == ["42", "refused"]
    server.terminate()
    server.wait()
