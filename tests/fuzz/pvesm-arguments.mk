$(BUILD)/fuzz-pvesm-arguments: $(BUILD)/cmd/pvesm/arguments.o
