"""One node for all the tests. Each engine is set up on it when a test first asks for it."""

import contextlib
import os
import shutil
import socket
from pathlib import Path

import pytest

from engines.commands import Containerd, Docker, Podman
from engines.image import make_image
from engines.node import ADDRESS, Node
from harness.folders import temporary_folder
from harness.servers import DnsServer, TcpServer
from harness.variants import BUILD

HOSTS = {"pkg.example.com": ["203.0.113.10"], "other.example.com": ["203.0.113.11"]}


@pytest.fixture(scope="session")
def node():
    if os.geteuid() != 0:
        pytest.skip("only root can run the engines")
    with contextlib.ExitStack() as cleanup:
        yield Node(cleanup.enter_context(temporary_folder()), Path(os.environ.get("BUILD", BUILD)), cleanup)


@pytest.fixture(scope="session")
def archive(node):
    return make_image(node.folder)


@pytest.fixture(scope="session")
def podman(node, archive):
    engine = Podman(node)
    engine.load(archive)
    return engine


@pytest.fixture(scope="session")
def ctr(node, archive):
    engine = Containerd(node)
    engine.load(archive)
    return engine


@pytest.fixture(scope="session")
def docker(node, archive, ctr):
    if not shutil.which("dockerd", path=node.environment["PATH"]):
        pytest.skip("Docker's daemon is not installed")
    engine = Docker(node)
    engine.load(archive)
    return engine


@pytest.fixture(params=["podman", "ctr", "docker"])
def engine(request, node):
    """Whatever a test did, the engine's own way of removing containers leaves nothing of ours."""
    chosen = request.getfixturevalue(request.param)
    yield chosen
    chosen.clear()
    node.await_no_container()


@pytest.fixture
def internet(node):
    """A name server at the node's address, and for each of HOSTS a server that echoes on port 443."""
    servers = {name: TcpServer(node.network.bind(address, 443)) for name, [address] in HOSTS.items()}
    servers["names"] = DnsServer(node.network.bind(ADDRESS, 53, socket.SOCK_DGRAM), HOSTS)
    yield servers
    for server in servers.values():
        server.close()
