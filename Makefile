# Each folder's build.mk adds its own targets; nothing recurses.
VERSION := 0.3.0

PREFIX ?= /usr
SBINDIR ?= $(PREFIX)/sbin
LIBDIR ?= $(PREFIX)/lib
LIBEXECDIR ?= $(PREFIX)/libexec/pve-nfs-rdma
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
BUILD ?= build

PKGS := libnfs librdmacm libibverbs json-c mount blkid libsystemd libkmod
PKG_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(PKGS)))
PKG_LIBS := $(shell pkg-config --silence-errors --libs $(PKGS))

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=3
override CPPFLAGS += -D_GNU_SOURCE -I. -Ilib -I$(BUILD) $(PKG_CFLAGS)
override CFLAGS += -std=gnu17 -fPIC -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wwrite-strings \
	-Wmissing-prototypes -Wno-missing-field-initializers -fstack-protector-strong \
	-fstack-clash-protection $(if $(WERROR),-Werror)
override LDFLAGS += -Wl,-z,relro,-z,now,--as-needed
override LDLIBS += $(PKG_LIBS) -lm

# $(call objects,FOLDER...): the objects of every C file in those folders.
objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(addsuffix /*.c,$1)))
link = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LDLIBS)
# $(call fill,TEMPLATE,TARGET): installs a text file with its @NAME@ marks filled in.
fill = sed $(foreach v,VERSION SBINDIR LIBDIR LIBEXECDIR INCLUDEDIR DATADIR,-e 's|@$v@|$($v)|g') \
	$1 | install -D -m 644 /dev/stdin $(DESTDIR)$2

.PHONY: all install uninstall clean FORCE
.DELETE_ON_ERROR:
all:

include lib/build.mk cmd/build.mk
include $(filter-out lib/build.mk cmd/build.mk,$(wildcard */build.mk cmd/*/build.mk))
include $(wildcard tests/*/build.mk)

$(BUILD)/%.o: %.c | $(BUILD)/config.h
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Replaced only when a value changes, so that a new PREFIX rebuilds just what names a path.
$(BUILD)/config.h: FORCE
	@pkg-config --print-errors --exists $(PKGS) || \
		{ echo "Install the libraries with 'apt build-dep .', then run make again." >&2; exit 1; }
	@mkdir -p $(@D)
	@printf '#define PNR_%s "%s"\n' \
		$(foreach v,VERSION SBINDIR LIBEXECDIR DATADIR,$v '$($v)') >$@.$$$$; \
		if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

# What to delete is learnt by installing once more, and the package's scripts stop what runs.
uninstall:
	rm -rf $(BUILD)/installed
	$(MAKE) -s install DESTDIR=$(abspath $(BUILD))/installed
	DPKG_ROOT='$(DESTDIR)' sh debian/pve-nfs-rdma.prerm remove
	DPKG_ROOT='$(DESTDIR)' LIBEXECDIR='$(LIBEXECDIR)' sh debian/pve-nfs-rdma.postrm purge
	find $(BUILD)/installed ! -type d -printf '$(DESTDIR)/%P\0' | xargs -0 rm -f
	find $(BUILD)/installed -depth -type d -path '*/installed/*pve-nfs-rdma*' \
		-printf '$(DESTDIR)/%P\0' | xargs -0 rmdir --ignore-fail-on-non-empty 2>/dev/null || true
	rm -rf $(BUILD)/installed

clean:
	rm -rf $(BUILD)

# Only this tree's. Other builds beneath $(BUILD) name the same objects with other headers.
-include $(patsubst %.c,$(BUILD)/%.d,$(wildcard */*.c */*/*.c */*/*/*.c))
