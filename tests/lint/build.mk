# Tracked or not, but never what was built.
sources = $(shell find $1 -type f -not -path './$(BUILD)/*' -not -path './.git/*' $2 | sort)
FILES ?= $(call sources,.,-name '*.c')
SHELL_SCRIPTS = $(shell grep -lIE '^.!/bin/(ba)?sh' $(call sources,.,-not -name '*.md' \
	-not -name '*.py' -not -name '*.c' -not -path './tests/fuzz/seeds/*'))
PERL_SOURCES = $(call sources,.,-name '*.pm') $(shell grep -lIE '^.!/usr/bin/perl' \
	$(call sources,.,-not -name '*.*'))
PYTHON_SOURCES = $(call sources,.,-name '*.py' -not -path '*/tests/*')

.PHONY: lint tidy
lint: tidy
	clang-format --dry-run --Werror $(call sources,.,-name '*.[ch]')
	$(PYTHON) tests/lint/includes.py
	$(PYTHON) tests/lint/buffers.py $(FILES)
	shellcheck $(SHELL_SCRIPTS)
	perlcritic --quiet --profile tests/lint/perlcriticrc $(PERL_SOURCES)
	$(PYTHON) -m flake8
	$(if $(PYTHON_SOURCES),$(PYTHON) -m mypy --cache-dir=$(BUILD)/mypy $(PYTHON_SOURCES))

tidy: $(BUILD)/config.h
	@echo clang-tidy
	@printf '%s\n' $(FILES) | xargs -P2 -I{} clang-tidy --quiet {} -- $(CPPFLAGS) $(TIDY_FLAGS) \
		-std=gnu17 >$(BUILD)/tidy.log 2>&1 || { grep -v ' generated.$$' $(BUILD)/tidy.log; exit 1; }
