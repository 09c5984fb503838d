test-programs: $(BUILD)/probe-share
$(BUILD)/probe-share: $(call objects,tests/probe) $(PRIVATE_LIB)
	$(link)
