"""A container's files: its root, its mounts, owners and set-id bits, and what a policy adds."""

import os
import re
import shutil
import stat

import pytest

from harness.bundles import NAME, bind, policy

pytestmark = pytest.mark.variants("seccomp")
also_sanitized = pytest.mark.variants("seccomp", "asan")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give the image other owners")

# Prints what each command says of its failure, or "ok".
TRY = 'try() { if said=$( (eval "$1") 2>&1 ); then echo ok; else echo "${said##*: }"; fi; }\n'
AS_APP = "setpriv --reuid 7 --regid 8 --clear-groups"
READ_ONLY, DENIED = "Read-only file system", "Permission denied"


def tmpfs(destination, *options):
    return {"destination": destination, "type": "tmpfs", "options": list(options)}


def write(path, text="", mode=None, owner=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if owner:
        os.chown(path, *owner)
    if mode:
        path.chmod(mode)
    return path


def lines(oci, script, changes=None):
    result = oci.run(TRY + script, changes)
    assert not re.sub(r"sentryrun: (denied|held).*\n", "", result.stderr)
    return result.stdout.splitlines()


def test_the_root_is_written_directly_with_nothing_made_up_or_held(oci):
    volume = oci.sandbox.outside
    script = """
        echo /etc/*; try 'ls /run'
        for top in /root /volume; do
            mkdir -p $top/.ssh $top/.git/hooks; echo key > $top/.ssh/id; echo rc > $top/.bashrc
            echo hook > $top/.git/hooks/pre-commit; mv $top/.git $top/moved.git
        done
    """
    assert lines(oci, script, {"mounts+": [bind(volume, "/volume")]}) == [
        "/etc/passwd",
        "No such file or directory",
    ]
    for top in (oci.rootfs / "root", volume):
        found = [(top / name).read_text() for name in (".ssh/id", ".bashrc", "moved.git/hooks/pre-commit")]
        assert found == ["key\n", "rc\n", "hook\n"]
    assert list(oci.sandbox.home.iterdir()) == []


@also_sanitized
def test_mount_points_are_made_and_no_symlink_in_the_image_leads_out(oci):
    outside = oci.sandbox.outside
    single, canary = write(outside / "single", "one\n"), outside / "canary"
    canary.mkdir()
    write(outside / "data/kept", "two\n")
    (oci.rootfs / "out").symlink_to(canary)
    (oci.rootfs / "up").symlink_to("../../../../../../..")
    mounts = [
        bind(outside / "data", "/hidden/below"),
        tmpfs("/hidden"),
        bind(single, "/app/settings/file"),
        bind(single, "/dev/termination-log"),
        bind(outside / "data", "/out/data"),
        bind(outside / "data", "/up/data", "ro"),
    ]
    script = f"""
        cat /app/settings/file {canary}/data/kept /data/kept; ls /hidden
        try 'echo beside > /app/settings/other'; try 'echo more >> /dev/termination-log'
        try 'touch /data/new'; try 'touch /out/data/new'; try 'rm /app/settings/file'; pwd
    """
    shown = lines(oci, script, {"mounts+": mounts, "process.cwd": "/not/yet"})
    assert shown == ["one", "two", "two", "ok", "ok", READ_ONLY, "ok", "Device or resource busy", "/not/yet"]
    assert (single.read_text(), (oci.rootfs / "app/settings/other").read_text()) == (
        "one\nmore\n",
        "beside\n",
    )
    assert list(canary.iterdir()) == []


def test_a_read_only_root_gets_its_mount_points_and_stays_as_it_was(oci):
    before = sorted(oci.rootfs.rglob("*"))
    changes = {"root.readonly": True, "mounts+": [bind(oci.sandbox.outside, "/a/volume")]}
    script = (
        "try 'touch /new'; try 'touch /a/new'; try 'chmod 0 /etc/passwd'; try 'touch /a/volume/new /tmp/new'"
    )
    assert lines(oci, script, changes) == [READ_ONLY, READ_ONLY, READ_ONLY, "ok"]
    assert sorted(oci.rootfs.rglob("*")) == before


@also_sanitized
def test_a_tmpfs_has_its_size_mode_and_owner_and_can_start_as_a_copy(oci):
    write(oci.rootfs / "run/deep/file", "from the image\n" * 20_000, 0o640)
    (oci.rootfs / "run/link").symlink_to("deep/file")
    (oci.rootfs / "run").chmod(0o751)
    mounts = [tmpfs("/small", "size=64k", "mode=750", "uid=7", "gid=8", "noexec"), tmpfs("/run", "tmpcopyup")]
    script = """
        stat -c '%a %u:%g' /small /tmp /run /run/deep/file; stat -f -c %b /small; wc -l < /run/link
        try 'head -c 100000 /dev/zero > /small/a'; stat -c %s /small/a; try 'echo > /small/b'
        rm /small/a; try 'cp /bin/true /small'; try /small/true
        try 'head -c 100000 /dev/zero > /tmp/a'; try 'rm -r /run/deep'; try 'mkfifo /dev/log'
    """
    full = "No space left on device"
    assert lines(oci, script, {"mounts+": mounts}) == [
        *("750 7:8", "1777 0:0", "751 0:0", "640 0:0", "16", "20000"),
        *(full, "65536", full, "ok", DENIED, "ok", "ok", "ok"),
    ]
    assert (oci.rootfs / "run/deep/file").exists()


@also_sanitized
def test_masked_and_read_only_paths_hold_under_every_name(oci):
    for name in ("secret/file", "etc/token", "fixed/file", "opt/inner/file"):
        write(oci.rootfs / name, "intact\n")
    os.symlink("/etc/token", oci.rootfs / "alias")
    changes = {
        "linux.maskedPaths": ["/secret", "/alias", "/proc/meminfo", "/proc/none", "/none", "/opt/inner"],
        "linux.readonlyPaths": ["/fixed", "/proc/sys", "/etc/passwd", "/none"],
        "mounts+": [tmpfs("/fixed/scratch"), bind(oci.rootfs / "secret", "/again")],
    }
    script = """
        ls -A /secret; cat /etc/token /proc/meminfo /fixed/file /proc/sys/kernel/ostype
        try 'echo lost > /etc/token'; try 'touch /secret/new'; try 'cat /again/file'
        try 'echo > /fixed/file'; try 'echo >> /etc/passwd'; try 'echo x > /proc/sys/kernel/hostname'
        try 'touch /fixed/scratch/new'; mv /opt /moved 2> /dev/null; cat /moved/inner/file 2> /dev/null
    """
    shown = lines(oci, script, changes)
    assert shown == ["intact", "Linux", "ok", READ_ONLY, DENIED, READ_ONLY, READ_ONLY, READ_ONLY, "ok"]
    assert (oci.rootfs / "etc/token").read_text() == "intact\n"


@pytest.mark.variants("seccomp", "user", "ptrace", "asan")
def test_f3_owners_and_set_id_bits_work_inside_and_never_reach_the_host(oci):
    script = f"""
        mkdir /opt /home; cp /bin/id /opt/id; cp /bin/id /tmp/id; chmod 4755 /opt/id /tmp/id
        cp /bin/id /opt/group; chown 0:50 /opt/group; chmod 2755 /opt/group
        install -d -o 7 -g 8 -m 700 /home/app; echo root > /opt/private; chmod 600 /opt/private
        {AS_APP} /opt/id -u; {AS_APP} /opt/group -g; {AS_APP} /tmp/id -u; {AS_APP} --no-new-privs /opt/id -u
        try '{AS_APP} cat /opt/private'; try '{AS_APP} touch /opt/new'; try '{AS_APP} touch /home/app/own'
        try '{AS_APP} chown 0 /home/app/own'; mv /home/app /home/moved; stat -c '%u:%g' /home/moved/own
        chmod 4777 /opt/id; {AS_APP} sh -c 'echo >> /opt/id'; stat -c %a /opt/id
    """
    changes = {"mounts+": [tmpfs("/tmp", "nosuid")], "process.capabilities.bounding+": ["CAP_FSETID"]}
    assert lines(oci, script, changes) == [
        *("0", "50", "7", "7", DENIED, DENIED, "ok", "Operation not permitted", "7:8", "777")
    ]
    for name in ("opt/id", "opt/group", "home/moved", "home/moved/own"):
        status = (oci.rootfs / name).stat()
        assert (status.st_uid, status.st_gid) == (oci.sandbox.uid, oci.sandbox.gid)
        assert not status.st_mode & (stat.S_ISUID | stat.S_ISGID)


@needs_root
def test_the_images_own_owners_hold_for_a_user_whose_new_files_are_its_own(oci):
    write(oci.rootfs / "etc/shadow", "hash\n", 0o640, (0, 42))
    write(oci.rootfs / "etc/shared", "ours\n", 0o640, (0, 20))
    write(oci.rootfs / "srv/theirs", "intact\n", 0o644, (9, 9))
    (oci.rootfs / "srv").chmod(0o1777)
    shutil.copy("/bin/cat", oci.rootfs / "srv/cat")
    (oci.rootfs / "srv/cat").chmod(0o4755)
    script = """
        try 'cat /etc/shadow'; try 'touch /etc/new'; try 'echo > /srv/theirs'; try 'rm -f /srv/theirs'
        cat /etc/shared; /srv/cat /etc/shadow; stat -c %u:%g /srv/theirs
        echo new > /srv/mine; try 'echo > /dev/stderr'
    """
    shown = lines(oci, script, {"process.user": {"uid": 7, "gid": 8, "additionalGids": [20]}})
    assert shown == [DENIED, DENIED, DENIED, "Operation not permitted", "ours", "hash", "9:9", "ok"]
    mine = (oci.rootfs / "srv/mine").stat()
    assert (mine.st_uid, mine.st_gid) == (7, 8)


def test_f8_a_policy_guards_volumes_and_names_paths_as_they_are_inside(oci):
    volume = oci.sandbox.outside / "project"
    for path in (volume / ".env", volume / "keys/a.pem", volume / "Makefile", oci.rootfs / "srv/real/token"):
        write(path, "intact\n")
    (oci.rootfs / "srv/link").symlink_to("real")
    rules = policy(
        files={"deny": [".env", "/**/*.pem", "/srv/link/token"], "protect": ["/work/Makefile", "/etc"]}
    )
    script = """
        try 'cat /work/.env'; try 'cat /work/keys/a.pem'; try 'cat /srv/real/token'
        mkdir -p /root/.git/hooks
        for name in /work/{Makefile,.bashrc,plain} /root/{.bashrc,.git/hooks/pre-push} /etc/passwd; do
            echo changed > $name; cat $name
        done
    """
    shown = lines(oci, script, {"mounts+": [bind(volume, "/work")], "annotations": rules})
    assert shown == [DENIED] * 3 + ["changed"] * 6
    assert (volume / "Makefile").read_text() == "intact\n"
    assert "changed" not in (oci.rootfs / "etc/passwd").read_text()
    assert not (volume / ".bashrc").exists()
    for landed in (volume / "plain", oci.rootfs / "root/.bashrc", oci.rootfs / "root/.git/hooks/pre-push"):
        assert landed.read_text() == "changed\n"


def link(oci, links):
    for name, target in links.items():
        (oci.rootfs / name).parent.mkdir(parents=True, exist_ok=True)
        (oci.rootfs / name).symlink_to(target)


RESTRICTIONS = {
    "deny": lambda volume: {"annotations": policy(files={"deny": ["/work/sec/key"]})},
    "protect": lambda volume: {"annotations": policy(files={"protect": ["/work/sec/key"]})},
    "bind": lambda volume: {"mounts+": [bind(volume / "sec", "/work/sec", "ro")]},
    "read-only": lambda volume: {"linux.readonlyPaths": ["/work/sec"]},
    "mask": lambda volume: {"linux.maskedPaths+": ["/work/sec/key"]},
}
# Each puts the volume at /m. /run starts as a copy, /late is mounted last, and /masked is masked.
WAYS = {
    "plain": ({"work": "/m"}, True),
    "through a copy": ({"work": "/run/link", "run/link": "/m"}, True),
    "hidden by itself": ({"work": "/m/link", "m/link": "/m"}, False),
    "hidden behind a copy": ({"work": "/run/link", "run/link": "/m/link", "m/link": "/m"}, False),
    "hidden by a mount": ({"work": "/late/link", "late/link": "/m"}, False),
    "hidden by a mask": ({"work": "/masked/link", "masked/link": "/m"}, False),
    "through nothing": ({"work": "/none/../m"}, False),
}


@pytest.mark.parametrize("restriction", RESTRICTIONS)
@pytest.mark.parametrize("way", WAYS)
def test_a_volume_behind_the_images_symlinks_keeps_its_restrictions_or_is_refused(oci, way, restriction):
    volume = oci.sandbox.outside / "project"
    key = write(volume / "sec/key", "intact\n")
    links, is_allowed = WAYS[way]
    link(oci, links)
    mounts = [tmpfs("/run", "tmpcopyup"), bind(volume, "/work"), tmpfs("/late")]
    oci.configure(None, {"mounts+": mounts, "linux.maskedPaths": ["/masked"]})
    result = oci.run("echo changed > /m/sec/key; echo new > /m/plain", RESTRICTIONS[restriction](volume))
    assert key.read_text() == "intact\n"
    assert (result.returncode == 0, (volume / "plain").exists()) == (is_allowed, is_allowed)
    assert ("a symlink on the way" in result.stderr) != is_allowed
    assert oci.leftovers() == []


@also_sanitized
@pytest.mark.parametrize("glob", ["/data", "/data/*/key", "/d*/work/key", "/**/work/key", "data/work/key"])
def test_a_rule_holds_for_a_volume_that_the_image_leads_elsewhere(oci, glob):
    write(oci.sandbox.outside / "project/key", "secret\n")
    write(oci.sandbox.outside / "other/key", "open\n")
    link(oci, {"data/work": "/m"})
    mounts = [bind(oci.sandbox.outside / "project", "/data/work"), bind(oci.sandbox.outside / "other", "/o")]
    changes = {"mounts+": mounts, "annotations": policy(files={"deny": [glob]})}
    assert lines(oci, "try 'cat /m/key'; cat /o/key", changes) == [DENIED, "open"]


def test_the_image_cannot_lead_a_volume_to_where_a_rule_is_lifted(oci):
    project, public = oci.sandbox.outside / "project", oci.sandbox.outside / "public"
    for volume in (project, public):
        write(volume / "a.pem")
    link(oci, {"work": "/open/work"})
    changes = {
        "mounts+": [bind(project, "/work"), bind(public, "/open/public")],
        "annotations": policy(files={"deny": ["*.pem", "!/open/**/*.pem"], "unprotect": ["/open"]}),
    }
    script = "for top in /work /open/public; do try 'cat $top/a.pem'; echo > $top/.envrc; done"
    assert lines(oci, script, changes) == [DENIED, "ok"]
    assert ((project / ".envrc").exists(), (public / ".envrc").exists()) == (False, True)


@pytest.mark.parametrize("target", ["/work/a", "/work/a/secrets", "/work/b"])
def test_the_image_cannot_have_a_tmpfs_copy_what_a_mount_hides_of_a_volume(oci, target):
    volume = oci.sandbox.outside / "project"
    write(volume / "a/secrets/key", "secret\n")
    write(volume / "b/file", "copied\n")
    link(oci, {"cache": target})
    mounts = [bind(volume, "/work"), tmpfs("/work/a/secrets"), tmpfs("/cache", "tmpcopyup")]
    result = oci.run("cat /work/a/secrets/key /cache/file", {"mounts+": mounts})
    is_allowed = target == "/work/b"
    assert result.stdout == ("copied\n" if is_allowed else "")
    assert ("a symlink on the way" in result.stderr) != is_allowed


def test_one_mount_may_hide_another_through_a_symlink(oci):
    single = write(oci.sandbox.outside / "data/single")
    link(oci, {"var/run": "../run"})
    mounts = [tmpfs("/run", "tmpcopyup"), bind(single, "/run/hidden"), bind(single.parent, "/var/run")]
    assert lines(oci, "ls /run", {"mounts+": mounts}) == ["single"]


@also_sanitized
@pytest.mark.parametrize("rule", ["deny", "protect"])
def test_a_relative_glob_matches_the_names_that_mounts_have_inside(oci, rule):
    # Each is a mount point, the file in it, and whether a glob matches that.
    cases = [
        ("/app/.env", "", True),
        ("/app/.env.example", "", False),
        ("/work/secrets", "/key", True),
        ("/srv/secrets/deep", "/key", True),
        ("/work/conf", "/key", True),
        ("/srv/conf", "/key", False),
        ("/srv/certs", "/key", True),
        ("/app/cache", "", False),
    ]
    globs = [".env*", "!.env.example", "secrets", "!deep", "conf/key", "**/certs/key", "cache/"]
    (oci.sandbox.outside / "work").mkdir()
    mounts, files, script = [bind(oci.sandbox.outside / "work", "/work")], [], ""
    for index, (at, rest, _) in enumerate(cases):
        files.append(write(oci.sandbox.outside / f"source{index}{rest}", "intact\n"))
        mounts.append(bind(oci.sandbox.outside / f"source{index}", at))
        script += f"try 'cat {at}{rest} && echo changed > {at}{rest}'\n"
    shown = lines(oci, script, {"mounts+": mounts, "annotations": policy(files={rule: globs})})
    assert shown == [DENIED if matches and rule == "deny" else "ok" for *_, matches in cases]
    assert [file.read_text() == "intact\n" for file in files] == [matches for *_, matches in cases]


def test_a_protected_symlink_that_is_named_by_its_path_inside_guards_an_absolute_target(oci):
    volume = oci.sandbox.outside / "project"
    target = write(volume / "real/rc", "intact\n")
    (volume / ".envrc").symlink_to("/work/real/rc")
    changes = {"mounts+": [bind(volume, "/work")], "annotations": policy(files={"protect": ["/work/.envrc"]})}
    assert lines(oci, "echo changed | tee /work/.envrc /work/real/plain", changes) == ["changed"]
    assert (target.read_text(), (volume / "real/plain").read_text()) == ("intact\n", "changed\n")


@also_sanitized
def test_what_was_held_is_named_when_the_container_ends(oci):
    volume = oci.sandbox.outside / "project"
    write(volume / ".bashrc")
    mounts = [bind(volume, "/work"), tmpfs("/etc/made/point")]
    oci.configure(None, {"mounts+": mounts, "annotations": policy(files={"protect": ["/etc"]})})
    said = "sentryrun: held and dropped: "
    assert oci.run("echo > /work/plain").stderr == ""
    assert (volume / "plain").exists()

    result = oci.run("echo > /work/.envrc; rm /work/.bashrc; echo >> /etc/passwd")
    names = ["/etc/passwd", "/work/.bashrc", "/work/.envrc"]
    assert (result.returncode, sorted(result.stderr.splitlines())) == (0, [said + name for name in names])

    many = oci.run("mkdir /work/.vscode; touch /work/.vscode/{1..25}").stderr.splitlines()
    assert (len(many), many[-1]) == (21, said + "5 more")

    oci.launch("echo > /work/.envrc; echo ready; exec sleep 1000")
    oci.call("delete", "--force", NAME, check=True)
    assert oci.output() == f"ready\n{said}/work/.envrc\n"
