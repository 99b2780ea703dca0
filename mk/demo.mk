.PHONY: demo
demo: ## install what is missing, build, and show a job succeeding and its overreach refused
	@tools/packages.sh install build demo
	@$(MAKE) $(ALL_CORES) --silent all
	@examples/demo.sh $(BUILD)/sentryrun
