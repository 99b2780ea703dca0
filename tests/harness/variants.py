"""The ways in which each test is run, and the programs that each way needs."""

import os
import pwd
import shutil
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = REPOSITORY / "build"
# Whom root becomes to be an ordinary user.
ORDINARY_USER = pwd.getpwnam(os.environ.get("TEST_USER", "nobody"))


@dataclass(frozen=True)
class Variant:
    name: str
    platform: str | None  # None runs the command without a sandbox
    sanitized: bool = False
    unprivileged: bool = False
    in_vm: bool = False

    @property
    def build(self) -> Path:
        return BUILD / "asan" if self.sanitized else BUILD

    def on_host(self, name: str) -> str:
        """The name of the host's process that stands where the one of this name would."""
        stand_ins = {"sr-sentry": "sr-vm", "sr-stub": "qemu-system-x86"}
        return stand_ins.get(name, name) if self.in_vm else name

    @property
    def changes_user(self) -> bool:
        return self.unprivileged and os.geteuid() == 0

    def user_prefix(self) -> list[str]:
        """What to put before a command to run it as this variant's user."""
        if not self.changes_user:
            return []
        assert ORDINARY_USER.pw_uid != 0, "TEST_USER must not be root"
        return [
            "setpriv",
            f"--reuid={ORDINARY_USER.pw_uid}",
            f"--regid={ORDINARY_USER.pw_gid}",
            "--clear-groups",
        ]


NATIVE = Variant("native", None, unprivileged=True)
SECCOMP = Variant("seccomp", "seccomp")
USER = Variant("user", "seccomp", unprivileged=True)
PTRACE = Variant("ptrace", "ptrace", unprivileged=True)
ASAN = Variant("asan", "seccomp", sanitized=True)
VM = Variant("vm", "seccomp", unprivileged=True, in_vm=True)
VARIANTS = {variant.name: variant for variant in (NATIVE, SECCOMP, USER, PTRACE, ASAN, VM)}


class Stage:
    """Copies of built programs in a folder that every user can read, which the checkout may not be."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.chmod(0o755)

    def copy(self, built: Path) -> Path:
        staged = self.folder / built.relative_to(BUILD)
        if not staged.exists():
            staged.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(built, staged)
            for path in (staged, *staged.parents):
                if path.is_relative_to(self.folder):
                    path.chmod(0o755)
        return staged

    def sentryrun(self, variant: Variant) -> Path:
        for helper in (variant.build / "libexec").rglob("*"):
            if helper.is_file():
                self.copy(helper)
        return self.copy(variant.build / "sentryrun")
