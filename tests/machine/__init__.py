"""Tests that boot a Linux kernel under QEMU's emulation. docs/development.md says how to run them."""
