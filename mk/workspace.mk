# The presets ship beside the helpers.

all: $(patsubst %,$(BUILD)/libexec/%,$(wildcard presets/*.json))

$(BUILD)/libexec/presets/%.json: presets/%.json
	@mkdir -p $(@D)
	cp $< $@

$(BUILD)/libexec/sr-changes: private LIBS += -lgit2
