# Debian's interpreter, which sees the packages that tests/setup installs.
PYTHON ?= /usr/bin/python3
PYTEST := PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: sanitized test-programs check

$(BUILD)/unit-tests: $(call objects,tests/unit) $(PRIVATE_LIB)
	$(link)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' $(BUILD)/sanitized/unit-tests

# Other folders add their stand-ins to this.
test-programs: all sanitized

# The quick part, which needs neither root nor guests.
check: test-programs
	$(PYTEST) tests/unit tests/cli
