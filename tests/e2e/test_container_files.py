"""A container's files: its root, its mounts, owners and set-id bits, and what a policy adds."""

import os
import re
import shutil
import stat

import pytest

from harness.bundles import bind, policy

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
