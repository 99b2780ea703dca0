"""Temporary folders that an ordinary user can enter, and that go away whatever a workload left in them."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="sentryrun-test-")).resolve()
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        # shutil.rmtree copes neither with closed folders nor with paths longer than PATH_MAX.
        if subprocess.run(["rm", "-rf", folder], stderr=subprocess.DEVNULL, check=False).returncode != 0:
            subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
            subprocess.run(["rm", "-rf", folder], check=True)
