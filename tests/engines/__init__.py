"""sentryrun-oci under real container engines: `make test-engines`."""
