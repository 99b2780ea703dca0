"""The fixtures that tests share. docs/development.md shows how to use them."""

import contextlib
import functools
import os
import signal
import subprocess

import pytest

from harness import vm
from harness.bundles import Runtime
from harness.folders import temporary_folder
from harness.netns import NamespaceUnavailable, NetworkNamespace
from harness.outside import Outside
from harness.sandbox import Sandbox
from harness.variants import NATIVE, SECCOMP, USER, VARIANTS, VM, Stage
from harness.web import Authority


def pytest_addoption(parser):
    parser.addoption("--variants", default=",".join(VARIANTS), help="which of %(default)s to run")
    parser.addoption("--program", action="append", help="run only this C test, as in tests/guest/pipe_test")


def pytest_configure():
    """A run in the background or under nohup ignores some signals, and each workload would inherit that."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def chosen_variants(config):
    names = config.getoption("variants").split(",")
    if unknown := set(names) - set(VARIANTS):
        raise pytest.UsageError(f"no variant named {unknown.pop()}; there are {', '.join(VARIANTS)}")
    chosen = [VARIANTS[name] for name in names]
    if os.geteuid() != 0 and SECCOMP in chosen and USER in chosen:
        chosen.remove(USER)  # it would be the same run again
    return chosen


def pytest_generate_tests(metafunc):
    if "variant" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("variants")
    wanted = set(marker.args) if marker else set(VARIANTS) - {NATIVE.name, VM.name}
    if chosen_variants(metafunc.config) == [VM] and vm.applies_to(metafunc.definition.nodeid, wanted):
        wanted.add(VM.name)
    if os.geteuid() != 0 and USER.name in wanted:
        wanted.add(SECCOMP.name)
    variants = [variant for variant in chosen_variants(metafunc.config) if variant.name in wanted]
    variants = [vm.variant_for(metafunc.definition.nodeid) if each.in_vm else each for each in variants]
    metafunc.parametrize("variant", variants, ids=lambda variant: variant.name)


def pytest_collection_modifyitems(items):
    """A test that none of the chosen variants or programs applies to is left out, rather than skipped."""

    def is_empty(item):
        return any(
            "empty parameter set" in mark.kwargs.get("reason", "") for mark in item.iter_markers("skip")
        )

    items[:] = [item for item in items if not is_empty(item)]
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("variant", NATIVE).in_vm:
            item.add_marker(pytest.mark.timeout(float(item.config.getini("timeout")) * vm.SLOWNESS))


def pytest_terminal_summary(terminalreporter):
    """Leaves the counts where .ci/run asks for them."""
    if path := os.environ.get("TEST_COUNTS_FILE"):
        passed, failed, broken = (
            len(terminalreporter.stats.get(key, ())) for key in ("passed", "failed", "error")
        )
        with open(path, "w") as file:
            print(passed, failed + broken, file=file)


@pytest.fixture(scope="session")
def stage():
    with temporary_folder() as folder:
        yield Stage(folder)


@pytest.fixture
def tmp_path():
    """Replaces pytest's own, which no other user can enter."""
    with temporary_folder() as folder:
        yield folder


@pytest.fixture
def sandbox(variant, stage, tmp_path):
    with contextlib.closing(Sandbox(variant, stage, tmp_path)) as made:
        yield made


@functools.cache
def can_make_network_namespace(*user_prefix):
    user = ["--user"] if user_prefix or os.geteuid() != 0 else []
    trial = [*user_prefix, "unshare", *user, "--net", "true"]
    return subprocess.run(trial, capture_output=True, check=False).returncode == 0


@pytest.fixture
def oci(sandbox):
    if not can_make_network_namespace(*sandbox.variant.user_prefix()):
        pytest.skip("the bundle asks for a network namespace, which this user cannot make here")
    with contextlib.closing(Runtime(sandbox)) as runtime:
        yield runtime


@pytest.fixture
def netns(sandbox):
    """A network namespace with no route out. All that the test's `sandbox` runs is then inside it."""
    try:
        namespace = NetworkNamespace()
    except NamespaceUnavailable as reason:
        pytest.skip(f"no network namespace can be made here: {reason}")
    with contextlib.closing(namespace):
        sandbox.namespace_prefix = namespace.prefix
        yield namespace


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def outside(sandbox, netns, authority):
    with contextlib.ExitStack() as cleanup:
        yield Outside(sandbox, netns, authority, cleanup)
