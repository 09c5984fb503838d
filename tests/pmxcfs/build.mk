test-programs: $(BUILD)/fake-pmxcfs
$(BUILD)/fake-pmxcfs: $(call objects,tests/pmxcfs) $(PRIVATE_LIB)
	$(link) -lfuse3
