"""What sentryrun-oci makes of a bundle: what it refuses, and the parts that the host has a hand in."""

import copy
import json
import os
import re
import stat
from pathlib import Path

import pytest

from harness.bundles import NAME, NAMESPACES, bind, policy
from harness.processes import descendants, name_of

pytestmark = pytest.mark.variants("seccomp")
also_sanitized = pytest.mark.variants("seccomp", "asan")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

WAITS = "echo ready; exec sleep 1000"
MALFORMED = {
    "ociVersion: only version 1": {"ociVersion": "2.0.0"},
    "process: missing": {"process": None},
    "process.args: expected a list": {"process.args": "true"},
    "process.args: it must name a program": {"process.args": []},
    'process.cwd: "tmp" is not an absolute path': {"process.cwd": "tmp"},
    "process.env[0]: expected NAME=VALUE": {"process.env": ["PATH"]},
    "process.user.uid: expected a whole number": {"process.user.uid": -1},
    "soft limit of RLIMIT_CORE is above": {
        "process.rlimits": [{"type": "RLIMIT_CORE", "soft": 2, "hard": 1}]
    },
    "/nowhere: No such file or directory": {"root.path": "nowhere"},
    "/config.json: Not a directory": {"root.path": "config.json"},
    "mounts[4].destination: missing": {"mounts+": [{"type": "tmpfs"}]},
    "nothing can be mounted over the root": {"mounts+": [bind("/usr", "/a/..")]},
    "at /a: No such file or directory": {"mounts+": [bind("nowhere", "/a")]},
    "hooks.prestart[0].path: missing": {"hooks.prestart": [{}]},
    "leads out of the cgroups": {"linux.cgroupsPath": "/a/../../b"},
    'did you mean "sentryrun.policy"': {"annotations": {"sentryrun.polcy": "{}"}},
    "annotations.sentryrun.policy": {"annotations": {"sentryrun.policy": "{"}},
    "as it is or in base64": {"annotations": {"sentryrun.policy": "policy.json"}},
    # These come to light only once the state is made.
    "one is a folder and the other is not": {"mounts+": [bind("/usr", "/etc/passwd")]},
    "it lies in /proc": {"mounts+": [bind("/usr", "/proc/sys")]},
    "cannot start in /etc/passwd": {"process.cwd": "/etc/passwd"},
    "executable file not found": {"process.args": ["no-such-program"]},
    "cannot join the network namespace": {
        "linux.namespaces": [{"type": "pid"}, {"type": "network", "path": "/dev/null"}]
    },
    "linux.sysctl: cannot set net.none": {"linux.sysctl": {"net.none": "1"}},
}
UNSAFE = {
    "the device /dev/fuse": {
        "linux.devices": [{"path": "/dev/fuse", "type": "c", "major": 10, "minor": 229}]
    },
    "the host's devices": {"mounts+": [bind("/dev/zero", "/zero")]},
    "the files of the host's kernel": {"mounts+": [bind("/proc/self", "/host")]},
    "every device means privileged mode": {"linux.resources.devices": [{"allow": True, "access": "rwm"}]},
    "CAP_SYS_MODULE means privileged mode": {"process.capabilities.bounding+": ["CAP_SYS_MODULE"]},
    "the host's pid namespace": {"linux.namespaces": [{"type": "mount"}]},
    "another's pid namespace": {"linux.namespaces": [{"type": "pid", "path": "/proc/self/ns/pid"}]},
    '"overlay" is not a supported type': {"mounts+": [{"destination": "/a", "type": "overlay"}]},
    'the mount option "idmap"': {"mounts+": [bind("/usr", "/a", "idmap")]},
    "only the sysctls under": {"linux.sysctl": {"kernel.domainname": "example.com"}},
    "seccomp notifications": {"linux.seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "listenerPath": "/a"}},
    "linux.intelRdt": {"linux.intelRdt": {"closID": "a"}},
    "files.write: this key cannot be used": {"annotations": policy(files={"write": ["/"]})},
    "extends: this key cannot be used": {"annotations": policy(extends=["/a.json"])},
    "network.sockets: this key": {"annotations": policy(network={"sockets": ["/a"]})},
    "secrets.KEY.file: this key": {"annotations": policy(secrets={"KEY": {"file": "/a"}})},
    "cannot name a file": {"annotations": policy(network={"deny": ["@/a"]})},
    'write "0.0.0.0:80:80"': {"annotations": policy(network={"publish": ["8080:80"]})},
}


def assert_refused(oci, reason):
    result = oci.call("create", "--pid-file", "pid", NAME)
    assert (result.returncode, reason in result.stderr, result.stderr.count("\n")) == (1, True, 1), (
        result.stderr
    )
    assert (oci.leftovers(), (oci.bundle / "pid").exists()) == ([], False), reason


@pytest.mark.variants("seccomp", "user", "asan")
@pytest.mark.parametrize("cases", [MALFORMED, UNSAFE], ids=["malformed", "unsafe"])
def test_a_bad_bundle_is_refused_by_name_and_leaves_no_state(oci, cases):
    sound = oci.config
    for reason, changes in cases.items():
        oci.config = copy.deepcopy(sound)
        oci.configure(None, changes)
        assert_refused(oci, reason)
    oci.config = sound
    assert oci.run("echo ran").stdout == "ran\n"


@also_sanitized
def test_a_config_that_is_no_json_object_is_refused(oci):
    path = oci.bundle / "config.json"
    assert_refused(oci, "No such file or directory")
    for text, reason in [
        ("", "not valid JSON"),
        ('{\n"ociVersion": "1.0.2",', "line 2: not valid JSON"),
        ("[]", "expected an object"),
        ('{"root": {}, "root": {}}', "duplicate object key"),
        ("[" * 100_000, "not valid JSON"),
    ]:
        path.write_text(text)
        assert_refused(oci, reason)
    path.unlink()
    path.mkdir()
    assert_refused(oci, "config.json")


@also_sanitized
@pytest.mark.parametrize(
    "name", ["etc", "etc/passwd", "etc/resolv.conf", "dev", "proc", "tmp", "volume", "work"]
)
def test_f1_no_link_or_special_file_where_an_image_is_set_up_reaches_the_host(oci, name):
    canary, volume = oci.sandbox.outside / "canary", oci.sandbox.outside / "volume"
    for folder in (canary, volume):
        folder.mkdir()
    (canary / "passwd").write_text("root:x:0:0::/from-the-host:/bin/sh\n")
    oci.config["process"]["args"] = ["dash", "-c", "echo $HOME; touch made"]
    oci.configure(
        None,
        {"mounts+": [bind(volume, "/volume/below")], "process.cwd": "/work/deep", "annotations": policy()},
    )
    (oci.rootfs / "etc/passwd").unlink()
    place = oci.rootfs / name
    targets = (canary, canary / "passwd", os.path.relpath(canary, place.parent), "/", place.name)
    for target in (*targets, None):
        oci.sandbox.host("rm", "-rf", place, check=True)
        os.symlink(target, place) if target else os.mkfifo(place)
        result = oci.call("run", NAME)
        assert result.returncode == 0 or result.stderr.count("\n") == 1, result.stderr
        assert "from-the-host" not in result.stdout
        assert ([path.name for path in canary.iterdir()], oci.leftovers()) == (["passwd"], [])


@needs_root
def test_f3_a_device_in_the_image_is_not_opened(oci):
    os.mknod(oci.rootfs / "zero", stat.S_IFCHR | 0o666, os.makedev(1, 5))
    assert oci.run("head -c 3 /zero | wc -c; head -c 3 /dev/zero | wc -c").stdout == "0\n3\n"


@also_sanitized
def test_a_seccomp_profile_holds_for_the_first_process_and_for_exec(oci):
    rules = [
        {"names": ["mkdir", "mkdirat", "not_a_call"], "action": "SCMP_ACT_ERRNO", "errnoRet": 31},
        {
            "names": ["kill"],
            "action": "SCMP_ACT_ERRNO",
            "args": [{"index": 1, "value": 28, "op": "SCMP_CMP_EQ"}],
        },
    ]
    script = """
        mkdir /tmp/a 2>&1 | grep -o 'Too many links'
        kill -WINCH 1 2> /dev/null; echo $?; kill -URG 1; echo $?
    """
    oci.launch(script + WAITS, {"linux.seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}})
    assert oci.output() == oci.call("exec", NAME, "bash", "-c", script).stdout + "ready\n"
    assert oci.output() == "Too many links\n1\n0\nready\n"


@pytest.mark.variants("user")
def test_resources_hold_without_a_cgroup(oci):
    forks = """
import contextlib, os, time
with contextlib.suppress(BlockingIOError):
    for made in range(20):
        os.fork() or time.sleep(1000)
print(made)
"""
    assert (
        oci.run(changes={"process.args": ["python3", "-c", forks], "linux.resources.pids.limit": 5}).stdout
        == "4\n"
    )
    hoard = "import time; held = b'x' * (256 << 20); time.sleep(1000)"
    result = oci.run(
        changes={"process.args": ["python3", "-c", hoard], "linux.resources.memory.limit": 64 << 20}
    )
    assert (result.returncode, "memory" in result.stderr) == (137, True)
    oci.configure(None, {"linux.resources.cpu.cpus": "0"})
    assert_refused(oci, "linux.resources.cpu.cpus: cannot set cpuset.cpus")


@pytest.mark.skipif(
    os.geteuid() != 0 and "TEST_CGROUP" not in os.environ, reason="needs a cgroup to write in"
)
@pytest.mark.parametrize(
    "ending", ["delete", "children", "a broken record", "a failed start", "too much memory"]
)
def test_the_cgroup_has_the_sandbox_and_its_limits_and_goes_with_it(oci, ending):
    name = oci.sandbox.folder.name

    def found(file="cgroup.procs"):
        # Other tests' cgroups come and go meanwhile, which os.walk does not mind.
        folders = (Path(top) for top, _, files in os.walk("/sys/fs/cgroup") if file in files)
        return [folder / file for folder in folders if folder.name == name]

    def value(*files):
        return next(path for file in files for path in found(file)).read_text().split()[0]

    resources = {"memory": {"limit": 64 << 20}, "cpu": {"quota": 150_000}, "pids": {"limit": 10}}
    changes = {"linux.cgroupsPath": name, "linux.resources": resources, "linux.namespaces": [{"type": "pid"}]}
    if ending == "a failed start":
        assert oci.run(changes={**changes, "process.args": ["no-such-program"]}).returncode == 1
    elif ending == "too much memory":
        assert oci.run("exec head -c 256M /dev/zero > /tmp/large", changes).returncode == 137
    else:
        pid = oci.launch(WAITS, changes)
        assert value("memory.max", "memory.limit_in_bytes") == str(64 << 20)
        assert value("cpu.max", "cpu.cfs_quota_us") == "150000"
        for members in found():
            helpers = {name_of(int(member)) for member in members.read_text().split()}
            assert helpers >= {name_of(pid), "sr-sentry", "sr-gofer", "sr-stub"}
        if ending == "children":
            for members in found():
                (members.parent / "child/grandchild").mkdir(parents=True)
        if ending == "a broken record":
            (oci.root / NAME / "state.json").write_text("{")
        oci.call("delete", "--force", NAME, check=True)
    assert (found(), oci.leftovers()) == ([], [])


def test_a_profile_or_label_that_is_not_applied_is_named_in_the_log(oci):
    log, process = oci.bundle / "log", oci.bundle / "process.json"

    def warnings(*words):
        log.write_text("")
        oci.detach("--log", log, *words)
        return re.findall(r"level=warning msg=.*?([\w-]+) is not applied", log.read_text())

    oci.configure("true", {"process.apparmorProfile": "unconfined", "process.selinuxLabel": ""})
    assert warnings("run", NAME) == []
    labels = {"process.apparmorProfile": "a", "process.selinuxLabel": "b", "linux.mountLabel": "c"}
    oci.configure(WAITS, labels)
    assert warnings("run", "--detach", NAME) == ["a", "b", "c"]
    oci.expect("ready\n")
    assert warnings("exec", NAME, "true") == []
    assert warnings("exec", "--apparmor", "d", "--process-label", "e", NAME, "true") == ["d", "e"]
    process.write_text(json.dumps({**oci.config["process"], "args": ["true"]}))
    assert warnings("exec", "--process", process, NAME) == ["a", "b"]
    assert oci.output() == "ready\n"


@needs_root
def test_a_user_namespace_maps_the_owners_of_files(oci):
    ids = [{"containerID": 0, "hostID": 200_000, "size": 100}]
    os.chown(oci.rootfs, 200_000, 200_000)
    os.chown(oci.rootfs / "etc/passwd", 200_007, 200_008)
    changes = {
        "linux.namespaces": [*NAMESPACES, {"type": "user"}],
        "linux.uidMappings": ids,
        "linux.gidMappings": ids,
    }
    pid = oci.launch(f"stat -c %u:%g /etc/passwd; touch /new; {WAITS}", changes)
    assert (oci.output(), (oci.rootfs / "new").stat().st_uid) == ("7:8\nready\n", 200_000)
    for helper in descendants(pid):
        assert "\nUid:\t200000\t200000\t" in Path(f"/proc/{helper}/status").read_text(), name_of(helper)
    assert oci.call("exec", NAME, "id", "-u").stdout == "0\n"


@needs_root
@also_sanitized
def test_the_root_that_an_engine_finds_by_the_pid_is_the_containers(oci):
    volume = oci.sandbox.outside / "volume"
    volume.mkdir()
    (oci.rootfs / "link").symlink_to("/etc")
    pid = oci.launch(WAITS, {"mounts+": [bind(volume, "/link/volume"), bind(volume, "/fixed", "ro")]})
    root = Path(f"/proc/{pid}/root")
    assert sorted(os.listdir(root)) == sorted(os.listdir(oci.rootfs))
    (root / "etc/volume/sent").write_text("arrived\n")
    assert oci.call("exec", NAME, "cat", "/fixed/sent").stdout == "arrived\n"
    for name in ("fixed/new", "tmp/new"):
        with pytest.raises(OSError, match="Read-only"):
            (root / name).touch()
    assert str(oci.rootfs) not in [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
    assert len(Path(f"/proc/{pid}/mounts").read_text().splitlines()) == 7
