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
INSTALL = "apt-get install -qq --no-install-recommends"
CLONE = "git clone -q file:///srv/git checkout; cd checkout"
PREFIXES = {"package": "/usr", "clone": "/usr/local"}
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
        (fresh.root / "etc/apt/apt.conf.d/yes").write_text('APT::Get::Assume-Yes "true";\n')
        fresh.run("useradd -m -s /bin/bash ada; apt-get update -qq", user="root")
        yield fresh


@pytest.fixture(scope="module")
def package(system):
    """One that was built elsewhere, so that the system has none of the build's packages."""
    subprocess.run(["packaging/deb/build.sh", BUILD, system.root / "srv"], cwd=REPOSITORY, check=True)
    [built] = system.root.glob("srv/*.deb")
    return built


@pytest.fixture(scope="module")
def installed(system):
    """Does what the README says, but for running the tests, and then makes and installs the package."""
    subprocess.run(
        ["git", "clone", "-q", "--bare", "--no-local", REPOSITORY, system.root / "srv/git"], check=True
    )
    allow = "echo 'ada ALL=NOPASSWD: ALL' > /etc/sudoers.d/ada"
    system.run(f"{INSTALL} git make sudo; {allow}; chown -R ada /srv/git", user="root")
    steps = re.sub(r"^make test.*", "", example("README.md", "shell"), flags=re.M)
    steps += example("docs/install.md", "shell")
    system.run(f"{CLONE}\n{steps}\nmake install PREFIX=~/.local; cd; rm -rf checkout")
    system.run("rm /etc/sudoers.d/ada", user="root")


@pytest.fixture(scope="module")
def tools(system, installed):
    """What the jobs use, and what the package suggests for --vm."""
    control = (REPOSITORY / "packaging/deb/control").read_text()
    suggested = [names.split()[0] for names in re.search(r"^Suggests: (.*)", control, re.M)[1].split(",")]
    jobs = "gcc make libc6-dev pkgconf python3 npm git sqlite3 curl"
    # INITRD spares the time of making an initramfs for the kernel, which nothing here would boot.
    system.run(f"INITRD=No {INSTALL} {jobs} {' '.join(suggested)}", user="root")
    shutil.copy(REPOSITORY / "bench/workloads.sh", system.root / "usr/local/bin/job")


@pytest.fixture(params=PREFIXES)
def as_user(request, system, tools):
    """Runs a script in a new folder, with `sentryrun` meaning one of the two installed copies."""
    prefix = PREFIXES[request.param]
    start = f'PREFIX={prefix}; sentryrun() {{ {prefix}/bin/sentryrun "$@"; }}; cd "$(mktemp -d ~/work.XXXX)"'
    return lambda script, **how: system.run(f"{start}; {script}", **how)


def test_the_package_needs_only_what_it_depends_on_and_leaves_nothing(system, package):
    system.run(f"{INSTALL} /srv/{package.name}", user="root")
    system.run("sentryrun doctor; sentryrun --allow example.com --with git true; sentryrun-oci features")
    script = "mkdir a; cd a; sentryrun --stage . --changes ../b touch new; sentryrun changes apply ../b; ls"
    assert system.run(script) == "new\n"
    assert "libsentryrun.so.1" in system.run("ldconfig -p", user="root")
    system.run("apt-get purge -qq --autoremove sentryrun", user="root")
    assert system.run("find /usr -name '*sentryrun*'") == ""


@pytest.mark.skipif(not shutil.which("lintian"), reason="no lintian")
def test_the_package_is_clean_under_lintian(package):
    subprocess.run(["lintian", "--fail-on", "error,warning", package], check=True)


def test_the_manual_leads_to_installed_copies(system, installed):
    for prefix in (*PREFIXES.values(), "~/.local"):
        assert system.run(f"{prefix}/bin/sentryrun echo ran") == "ran\n"
    assert "=> /usr/local/lib/libsentryrun.so.1" in system.run("/sbin/ldconfig -p")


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


def test_uninstalling_needs_no_build_and_leaves_nothing(system, installed):
    system.run(f"{CLONE}; make uninstall PREFIX=~/.local; test ! -e build")
    system.run("make -C ~ada/checkout uninstall", user="root")
    assert system.run("find /usr/local ~/.local -name '*sentryrun*' -not -path '*/state/*'") == ""
