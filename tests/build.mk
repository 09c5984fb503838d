# Debian's interpreter, which sees the packages that tests/setup installs.
PYTHON ?= /usr/bin/python3
PYTEST := PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q
SCRIPT := PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 PYTHONPATH=tests $(PYTHON)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: sanitized test-programs check test test-long demo

$(BUILD)/unit-tests: $(call objects,tests/unit) $(PRIVATE_LIB)
	$(link)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' $(BUILD)/sanitized/unit-tests

# Other folders add their stand-ins to this.
test-programs: all sanitized

# The quick part, which needs neither root nor guests.
check: test-programs
	$(PYTEST) tests/unit tests/cli

# The set-up comes first and alone, since the Makefile asks pkg-config as it is read.
test:
	tests/setup
	@$(SCRIPT) tests/run.py

test-long:
	tests/setup
	$(PYTEST) -v -m long tests/fast tests/lab

demo:
	@tests/setup base
	@$(SCRIPT) tests/lab/demo.py
