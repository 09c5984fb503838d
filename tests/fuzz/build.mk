# One libFuzzer target per C file here. The seed is fixed, so that CI finds the same each time.
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 3
FUZZ_SEED ?= 1
FUZZ_BUILD := $(BUILD)/fuzz

.PHONY: fuzzers fuzz
.SECONDARY: $(call objects,tests/fuzz)

# A target that needs more than the library names its objects in a fragment beside it.
$(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(PRIVATE_LIB)
	$(link) -fsanitize=fuzzer
include $(filter-out tests/fuzz/build.mk,$(wildcard tests/fuzz/*.mk))

fuzzers:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		$(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzz-%)

fuzz: $(FUZZ_TARGETS:%=fuzz-one-%)
fuzz-one-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	@$(FUZZ_BUILD)/fuzz-$* -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$* \
		$(wildcard tests/fuzz/seeds/$*) 2>$(FUZZ_BUILD)/$*.log || \
		{ tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $(FUZZ_BUILD)/$*.log)"
