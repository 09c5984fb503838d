$(BUILD)/fuzz-storage-cfg: $(BUILD)/tests/unit/stanza-laws.o
