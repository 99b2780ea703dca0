"""What the tests run sentryrun with. tests/conftest.py turns it into fixtures."""
