"""Runs outside test suites in the sandbox: `make conformance`."""
