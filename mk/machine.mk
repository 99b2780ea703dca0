# The tests on another kernel, under QEMU's emulation. See docs/development.md.

.PHONY: test-old-kernel
test-old-kernel: ## run the tests on Debian 12's Linux 6.1, emulated: [ARGS='--resume tests/e2e/test_files.py']
	@tools/packages.sh install build test $(if $(TEST_KERNEL),,vm)
	@$(MAKE) $(ALL_CORES) test-programs
	@PYTHONPATH=tests $(PYTHON) -m machine $(ARGS)
