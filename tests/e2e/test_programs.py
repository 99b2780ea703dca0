"""The machine's own programs, doing real work."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.variants import REPOSITORY

WRITE = ["--write", "."]
JOBS = ["shell", "compile", "python", "node", "search", "git", "sqlite", "compute"]


def strictly(sandbox, script, options=(), **how):
    return sandbox.shell(f"set -euo pipefail\n{script}", [*WRITE, *options], check=True, **how).stdout


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def compare_job(sandbox, job, rounds):
    shutil.copy(REPOSITORY / "bench/workloads.sh", sandbox.work)
    native = sandbox.host("./workloads.sh", job, check=True).stdout
    assert native
    for _ in range(rounds):
        shutil.rmtree(sandbox.work / "job")
        assert sandbox.run("./workloads.sh", job, options=WRITE, check=True).stdout == native


@pytest.mark.parametrize("job", JOBS)
def test_a_job_prints_what_it_prints_natively(sandbox, job):
    compare_job(sandbox, job, rounds=1)


@pytest.mark.long
@pytest.mark.variants("seccomp", "user")
@pytest.mark.parametrize("job", JOBS)
def test_a_job_does_so_every_time(sandbox, job):
    compare_job(sandbox, job, rounds=20)


@pytest.mark.variants("seccomp", "user")
def test_the_demo_goes_as_it_says(sandbox):
    shutil.copy(REPOSITORY / "examples/demo.sh", sandbox.work)
    assert "78498 primes" in sandbox.host("./demo.sh", sandbox.sentryrun, check=True).stdout


def test_bash_and_coreutils_give_their_native_result(sandbox):
    script = """
        mkdir -p top/a/b && cd top && seq 5000 > a/b/n && ln -s a/b/n soft && ln a/b/n hard
        chmod 640 hard && touch -d 2001-02-03 hard && cp -a a copy
        tar czf /dev/stdout copy | tar tzf - | sort
        diff <(sort -rn soft | tac) hard && split -l 2000 hard part && stat -c '%n %s %a %h %Y' hard copy/b/n
        mkfifo pipe && { sha256sum < pipe & cat part* > pipe; wait; }
        find . -type f -print0 | sort -z | xargs -0 wc -l
        timeout 0.05 sleep 60 || echo $?
        read -r word <<< "here string" && echo "$word" && cd .. && rm -r top
    """
    assert strictly(sandbox, script) == sandbox.host("bash", "-ec", script, check=True).stdout


def test_git_commits_clones_and_rebases(sandbox):
    script = """
        git config --global user.name Tester && git config --global user.email tester@example.com
        git init -qb main repo && cd repo && echo 1 > a && git add a && git commit -qm first
        git switch -qc topic && echo 2 > b && git add b && git commit -qm topic
        git switch -q main && echo 3 >> a && git commit -qam second
        git rebase -q main topic && git gc -q && git clone -q --no-local . ../clone
    """
    strictly(sandbox, script)
    done = sandbox.host("sh", "-c", "git -C clone fsck --strict && git -C clone log --format=%s", check=True)
    assert done.stdout == "topic\nsecond\nfirst\n"


def test_sqlite_writers_share_a_database(sandbox):
    script = """
        sqlite3 db 'pragma journal_mode=wal; create table t(n)' > /dev/null
        for writer in 1 2 3; do
            seq -f 'insert into t values(%g);' 100 |
                sqlite3 -cmd '.timeout 60000' -cmd 'pragma synchronous=off' db &
        done
        wait
    """
    strictly(sandbox, script)
    done = sandbox.host("sqlite3", "db", "pragma integrity_check; select sum(n) from t", check=True)
    assert done.stdout == "ok\n15150\n"


REGISTRY = """
const fs = require("fs");
const server = require("http").createServer((request, response) => {
    const dist = {tarball: `http://${request.headers.host}/double.tgz`};
    const versions = {"1.0.0": {name: "double", version: "1.0.0", dist}};
    const about = JSON.stringify({name: "double", "dist-tags": {latest: "1.0.0"}, versions});
    response.end(request.url.endsWith(".tgz") ? fs.readFileSync("double.tgz") : about);
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


@pytest.mark.variants("seccomp", "ptrace")
def test_npm_installs_from_a_registry_inside_and_runs_a_test(sandbox):
    files = {
        "registry.js": REGISTRY,
        "package/package.json": '{"name": "double", "version": "1.0.0"}',
        "package/index.js": "module.exports = n => 2 * n;",
        "app/package.json": '{"scripts": {"test": "node test.js"}, "dependencies": {"double": "^1"}}',
        "app/test.js": 'console.log(require("double")(21));',
    }
    write_files(sandbox.work, files)
    script = """
        tar czf double.tgz package
        read -r port < <(node registry.js)
        cd app
        export npm_config_registry=http://127.0.0.1:$port npm_config_update_notifier=false
        npm install --no-audit --no-fund >&2
        npm test --silent
    """
    assert strictly(sandbox, script) == "42\n"
    assert (sandbox.work / "app/node_modules/double/index.js").read_text() == files["package/index.js"]


def toolchain(*command):
    """Options that show the folder which `command` prints, and put its programs first."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    root = Path(subprocess.check_output(command, text=True).strip())
    return ["--read", root, "-e", f"PATH={root}/bin:/usr/bin:/bin"]


@pytest.mark.long
@pytest.mark.variants("user")
def test_this_project_builds_inside(sandbox):
    shutil.copytree(
        REPOSITORY, sandbox.work, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build", ".git")
    )
    sandbox.run("make", f"-j{os.cpu_count()}", options=WRITE, check=True, timeout=280)
    assert sandbox.host("build/sentryrun", "echo", "built inside").stdout == "built inside\n"


@pytest.mark.long
@pytest.mark.variants("seccomp")
def test_cargo_builds_and_tests(sandbox):
    main = """
        fn sum() -> u32 { std::thread::spawn(|| (1..=100).sum()).join().unwrap() }
        fn main() { println!("{}", sum()); }
        #[test] fn sums() { assert_eq!(sum(), 5050); }
    """
    write_files(
        sandbox.work, {"Cargo.toml": '[package]\nname = "sum"\nversion = "0.1.0"\n', "src/main.rs": main}
    )
    strictly(
        sandbox, "cargo build --offline && cargo test --offline", toolchain("rustc", "--print", "sysroot")
    )
    assert sandbox.host("target/debug/sum").stdout == "5050\n"


@pytest.mark.long
@pytest.mark.variants("seccomp")
def test_go_runs_a_test_with_a_server(sandbox):
    test = """package served

        import ("io"; "net/http"; "net/http/httptest"; "testing")

        func TestGet(t *testing.T) {
            server := httptest.NewServer(http.NotFoundHandler())
            defer server.Close()
            reply, err := http.Get(server.URL)
            if err != nil { t.Fatal(err) }
            body, _ := io.ReadAll(reply.Body)
            t.Logf("%s", body)
        }
    """
    write_files(sandbox.work, {"go.mod": "module example.com/served\ngo 1.18\n", "served_test.go": test})
    output = strictly(sandbox, "go test -v", toolchain("go", "env", "GOROOT"), timeout=280)
    assert "404 page not found" in output and "PASS" in output


@pytest.mark.long
@pytest.mark.variants("seccomp", "ptrace")
@pytest.mark.skipif(not shutil.which("javac", path="/usr/bin"), reason="javac is not installed")
def test_java_compiles_and_runs(sandbox):
    source = """
        public class Sum {
            public static void main(String[] words) throws Exception {
                System.out.println(java.util.stream.LongStream.rangeClosed(1, 1000000).parallel().sum());
                System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
                try { words = null; System.out.println(words.length); }
                catch (NullPointerException caught) { System.out.println("caught"); }
            }
        }
    """
    write_files(sandbox.work, {"Sum.java": source})
    assert strictly(sandbox, "javac Sum.java && java Sum") == "500000500000\n3\ncaught\n"


@pytest.mark.long
@pytest.mark.variants("user", "ptrace")
def test_pip_installs_into_a_venv(sandbox):
    files = {
        "wheel/greet.py": "def main(): print('hello')",
        "wheel/greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        "wheel/greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "wheel/greet-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
        "wheel/greet-1.0.dist-info/RECORD": "",
    }
    write_files(sandbox.work, files)
    script = """
        python3 -m zipfile -c greet-1.0-py3-none-any.whl wheel/*
        python3 -m venv venv
        venv/bin/pip install -q --no-index --find-links . greet
        venv/bin/greet
    """
    assert strictly(sandbox, script) == "hello\n"
    assert sandbox.host("venv/bin/greet").stdout == "hello\n"
