test-programs: $(BUILD)/list-names
$(BUILD)/list-names: $(call objects,tests/names) $(PRIVATE_LIB)
	$(link)
