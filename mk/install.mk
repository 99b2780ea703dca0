# Installing, and the Debian package. docs/install.md says what goes where.

PREFIX ?= /usr/local
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

# Part of `all`, so that `sudo make install` after `make` writes nothing here.
all: $(BUILD)/tools/manual_page

$(BUILD)/tools/manual_page: tools/manual_page.c base/text.h | $(BUILD)/obj/packages.checked
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -O1 $(WARNINGS) $(CPPFLAGS) $< -o $@

.PHONY: install uninstall deb test-install
install: ## build, and install under [PREFIX=/usr/local], in [DESTDIR=]
	@$(MAKE) $(ALL_CORES) --silent all
	@packaging/install.sh install $(BUILD)

uninstall: ## remove what was installed under [PREFIX=/usr/local], in [DESTDIR=]
	@packaging/install.sh uninstall

deb: ## build a Debian package in build/
	@tools/packages.sh install build deb
	@$(MAKE) $(ALL_CORES) --silent all
	@packaging/deb/build.sh $(BUILD) $(BUILD)

test-install: ## as root: install on a minimal Debian, by package and from a clone [DEBIAN=FOLDER]
	@tools/packages.sh install build test deb fresh
	@$(MAKE) $(ALL_CORES) --silent all
	DEBIAN='$(DEBIAN)' $(PYTEST) tests/e2e/test_fresh_debian.py $(ARGS)
