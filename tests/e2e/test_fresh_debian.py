"""A new user on a minimal Debian: installs from the package and from a clone, then does real work.

`make test-install` runs it. It needs root and a mirror, and builds the last commit afresh.
"""

import contextlib
import json
import re
import shutil
import subprocess

import pytest

from harness.debian import CAN_BOOTSTRAP, make_debian
from harness.folders import temporary_folder
from harness.manual import example
from harness.netns import NetworkNamespace
from harness.variants import BUILD, REPOSITORY
from harness.web import WebServer

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(not CAN_BOOTSTRAP, reason="needs root and debootstrap, on Debian"),
]

JOBS = ["shell", "compile", "python", "node", "search", "git", "sqlite", "compute"]
INSTALL = "apt-get install -qq -y --no-install-recommends"
# The mounts and whatever is left running end with the namespaces.
ENTER = """
mount -t proc proc "$0/proc"
mount -t sysfs -o ro sysfs "$0/sys"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$0/dev/pts"
exec chroot "$0" "$@"
"""


class System:
    def __init__(self, root):
        self.root = root

    def run(self, script, user="ada", prefix=()):
        """Runs a script in a login shell, and gives what it printed."""
        enter = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, self.root]
        login = ["runuser", "-l", user, "-c", f"set -e; export DEBIAN_FRONTEND=noninteractive; {script}"]
        done = subprocess.run(
            [*prefix, *enter, *login],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        return done.stdout


@pytest.fixture(scope="module")
def system():
    with temporary_folder() as folder:
        fresh = System(folder / "root")
        make_debian(fresh.root)
        fresh.run("useradd -m -s /bin/bash ada; apt-get update -qq", user="root")
        yield fresh


@pytest.fixture(scope="module")
def package(system):
    subprocess.run(["packaging/deb/build.sh", BUILD, system.root / "srv"], cwd=REPOSITORY, check=True)
    system.run(f"{INSTALL} /srv/sentryrun_*.deb", user="root")
    return "/usr"


@pytest.fixture(scope="module")
def clone(system):
    """Does what the README says, but for running the tests."""
    subprocess.run(
        ["git", "clone", "-q", "--bare", "--no-local", REPOSITORY, system.root / "srv/git"], check=True
    )
    allow = "echo 'ada ALL=NOPASSWD: ALL' > /etc/sudoers.d/ada"
    system.run(f"{INSTALL} git make sudo; {allow}; chown -R ada /srv/git", user="root")
    steps = re.sub(r"^make test.*", "", example("README.md", "shell"), flags=re.M)
    steps += example("docs/install.md", "shell")
    system.run(f"git clone -q file:///srv/git checkout; cd checkout\n{steps}\ncd; rm -rf checkout")
    system.run("rm /etc/sudoers.d/ada", user="root")
    return "/usr/local"


@pytest.fixture(scope="module")
def tools(system):
    """What the jobs use, and what the package suggests for --vm."""
    control = (REPOSITORY / "packaging/deb/control").read_text()
    suggested = [names.split()[0] for names in re.search(r"^Suggests: (.*)", control, re.M)[1].split(",")]
    jobs = "gcc make libc6-dev pkgconf python3 npm git sqlite3 curl"
    system.run(f"{INSTALL} {jobs} {' '.join(suggested)}", user="root")
    shutil.copy(REPOSITORY / "bench/workloads.sh", system.root / "usr/local/bin/job")


@pytest.fixture(params=["package", "clone"])
def as_user(request, system):
    """Runs a script in a new folder, with `sentryrun` meaning one of the two installed copies."""
    prefix = request.getfixturevalue(request.param)
    request.getfixturevalue("tools")
    start = f'PREFIX={prefix}; sentryrun() {{ {prefix}/bin/sentryrun "$@"; }}; cd "$(mktemp -d ~/work.XXXX)"'
    return lambda script, **how: system.run(f"{start}; {script}", **how)


def test_the_package_needs_only_what_it_depends_on(system, package):
    system.run("sentryrun doctor; sentryrun --allow example.com --with git true")
    script = "mkdir a; cd a; sentryrun --stage . --changes ../b touch new; sentryrun changes apply ../b; ls"
    assert system.run(script) == "new\n"
    assert "libsentryrun.so.1" in system.run("ldconfig -p", user="root")


@pytest.mark.skipif(not shutil.which("lintian"), reason="no lintian")
def test_the_package_is_clean_under_lintian(system, package):
    subprocess.run(["lintian", "--fail-on", "error,warning", *system.root.glob("srv/*.deb")], check=True)


def test_the_readme_leads_to_an_installed_copy(system, clone):
    assert system.run("command -v sentryrun; sentryrun echo ran") == f"{clone}/bin/sentryrun\nran\n"
    assert f"{clone}/lib/libsentryrun.so.1" in system.run("ldconfig -p", user="root")


@pytest.mark.parametrize("job", JOBS)
def test_a_job_prints_what_it_does_natively(as_user, job):
    assert as_user(f"sentryrun --write . job {job}") == as_user(f"job {job}") != ""


@pytest.mark.parametrize("layers", ["", "--vm --vm-accel tcg"], ids=["plain", "vm"])
def test_staging_and_an_allowed_connection(as_user, layers):
    with contextlib.closing(NetworkNamespace()) as netns:
        server = WebServer(netns.bind("127.0.0.1", 80))
        script = f"""mkdir project; cd project
        sentryrun {layers} --stage . --changes ../changes --result ../result \\
            --add-host site=127.0.0.1 --add-host other=127.0.0.1 --allow site \\
            sh -c 'curl -s site/page > page; ! curl -s other/refused'
        test ! -e page; sentryrun changes apply ../changes; cat page; echo; cat ../result"""
        page, result = as_user(script, prefix=netns.prefix).split("\n", 1)
        server.close()
    assert (page, server.seen) == ("hello", ["GET /page"])
    assert json.loads(result)["vm"] == ("tcg" if layers else None)


def test_a_program_builds_against_the_library(as_user):
    flags = "$(PKG_CONFIG_PATH=$PREFIX/lib/x86_64-linux-gnu/pkgconfig pkg-config --cflags --libs sentryrun)"
    script = f"cc $PREFIX/share/doc/sentryrun/examples/embed.c {flags}; ./a.out echo four"
    assert as_user(script).startswith("5 bytes of output\n")


def test_removing_the_package_leaves_nothing(system, package):
    left = (
        "apt-get purge -qq -y sentryrun > /dev/null; find /usr -name '*sentryrun*' -not -path '/usr/local/*'"
    )
    assert system.run(left, user="root") == ""
