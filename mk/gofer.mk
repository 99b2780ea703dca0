# The file gofer's fuzzer works in a real folder.
$(BUILD)/tests/fuzz/gofer_request_fuzz: $(BUILD)/obj/tests/unit/temporary_tree.c.o
