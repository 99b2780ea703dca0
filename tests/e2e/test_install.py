"""What `make install` and `make deb` deliver. test_fresh_debian.py goes further, on a fresh system."""

import os
import re
import shutil
import subprocess

import pytest

from harness.folders import temporary_folder
from harness.trees import build, snapshot
from harness.variants import BUILD, REPOSITORY

pytestmark = pytest.mark.variants("user")


def packaging(action, **variables):
    """What the make target of that name does once all is built."""
    return subprocess.run(
        ["packaging/install.sh", action, BUILD],
        cwd=REPOSITORY,
        env={**os.environ, "DESTDIR": "", **{name: str(value) for name, value in variables.items()}},
        umask=0o077,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def moved():
    """An installed copy that is no longer where it was put."""
    with temporary_folder() as folder:
        done = packaging("install", DESTDIR=folder, PREFIX="/opt/first")
        assert (done.returncode, done.stderr) == (0, "")
        yield (folder / "opt/first").rename(folder / "other place")


def files_in(folder):
    return {name for name, (mode, _, _) in snapshot(folder).items() if mode[0] != "d"}


def test_a_moved_copy_finds_its_helpers_and_presets(sandbox, moved):
    build(sandbox.home, {".gitconfig": "[user]\nname = Ada\n"})
    sentryrun, changes = moved / "bin/sentryrun", sandbox.outside / "changes"
    options = ["--with", "git", "--stage", ".", "--changes", changes]
    sandbox.host(sentryrun, *options, "sh", "-c", "git config user.name > name", check=True)
    sandbox.host(sentryrun, "changes", "apply", changes, check=True)
    assert (sandbox.work / "name").read_text() == "Ada\n"
    assert files_in(moved / "lib/sentryrun/libexec") == files_in(BUILD / "libexec")
    assert files_in(moved / "bin") == {"sentryrun", *(path.name for path in BUILD.glob("sentryrun-*"))}


def test_a_program_builds_against_a_moved_copy(sandbox, moved):
    shutil.copy(REPOSITORY / "examples/embed.c", sandbox.work)
    script = 'eval "cc embed.c $(pkg-config --cflags --libs sentryrun) -o embed" && ./embed echo four'
    paths = {"PKG_CONFIG_PATH": f"{moved}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{moved}/lib"}
    assert sandbox.host("sh", "-c", script, env=paths, check=True).stdout.startswith("5 bytes of output\n")
    version = sandbox.host("pkg-config", "--modversion", "sentryrun", env=paths).stdout
    assert sandbox.cli("version").stdout == f"sentryrun {version}"


def test_f8_an_installed_copy_cannot_be_changed_from_inside(sandbox, moved):
    prefix = shutil.copytree(moved, sandbox.work / "prefix", symlinks=True)
    own = sorted(name for name in files_in(prefix) if re.match("bin/|lib/(lib|sentryrun/)", name))
    assert {"bin/sentryrun", "lib/libsentryrun.so", "lib/sentryrun/libexec/presets/git.json"} < set(own)
    before = {folder: snapshot(prefix / folder) for folder in ("bin", "lib")}
    script = 'cd prefix; for name; do rm "$name"; echo evil > "$name"; done; echo fine > include/other.h'
    sandbox.host(prefix / "bin/sentryrun", "--write", ".", "sh", "-ec", script, "sh", *own, check=True)
    assert {folder: snapshot(prefix / folder) for folder in before} == before
    assert (prefix / "include/other.h").read_text() == "fine\n"


def test_the_manual_pages_are_clean_and_whole(sandbox, moved):
    pages = sorted(moved.glob("share/man/*/*"))
    assert len(pages) == len(list(REPOSITORY.glob("docs/*.md")))
    for page in pages:
        shown = sandbox.host("groff", "-k", "-man", "-Tutf8", "-ww", "-rLL=100n", "-P-cbou", page, check=True)
        assert shown.stderr == "", page
        assert not re.search(r"\]\(|```|\| --- |\.md\b[#)]", shown.stdout), page
        if page.name == "sentryrun.1":
            assert set(re.findall(r"--[a-z-]+", sandbox.cli("help").stdout)) <= set(
                re.findall(r"--[a-z-]+", shown.stdout)
            )
            assert "sentryrun-policy(5)" in shown.stdout


def test_an_upgrade_and_a_removal_take_only_our_files(variant, moved, tmp_path):
    prefix = shutil.copytree(moved, tmp_path / ".local", symlinks=True)
    theirs = {"bin/other": "", "lib/sentryrun/libexec/presets/mine.json": ""}
    build(prefix, {**theirs, "lib/sentryrun/libexec/sr-old": ""})
    with open(prefix / "lib/sentryrun/installed-files", "a") as listed:
        print("lib/sentryrun/libexec/sr-old", file=listed)
    (prefix / "bin").rename(tmp_path / "elsewhere")
    (prefix / "bin").symlink_to("../elsewhere")

    assert packaging("install", PREFIX="~/.local", HOME=tmp_path).returncode == 0
    assert (prefix / "bin/sentryrun").resolve() == prefix / "lib/sentryrun/sentryrun"
    assert not (prefix / "lib/sentryrun/libexec/sr-old").exists()
    assert packaging("uninstall", PREFIX=prefix).returncode == 0
    assert files_in(prefix) == {"bin", "lib/sentryrun/libexec/presets/mine.json"}
    assert files_in(tmp_path / "elsewhere") == {"other"}
    assert not (prefix / "share/doc/sentryrun").exists()

    assert "has put nothing under" in packaging("uninstall", PREFIX=prefix).stderr
    assert "must be an absolute path" in packaging("install", PREFIX="here").stderr
