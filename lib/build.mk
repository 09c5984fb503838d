LIB_FOLDERS := $(patsubst %/,%,$(wildcard lib/*/)) lib fstab-gen pve-config
LIB_OBJECTS := $(call objects,$(LIB_FOLDERS))
SONAME := libpve-nfs-rdma.so.0

# Our own programs link this archive, and so reach more than the shared library exports.
PRIVATE_LIB := $(BUILD)/libpnr-private.a
$(PRIVATE_LIB): $(LIB_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

# Linked from the archive, so that it holds only what the exported functions reach.
all: $(BUILD)/$(SONAME)
$(BUILD)/$(SONAME): $(BUILD)/lib/pve-nfs-rdma.o $(PRIVATE_LIB) lib/pve-nfs-rdma.sym
	$(link) -shared -Wl,-soname,$(SONAME),--version-script=lib/pve-nfs-rdma.sym,-z,defs
	ln -sf $(SONAME) $(BUILD)/libpve-nfs-rdma.so

.PHONY: install-library
install: install-library
install-library: $(BUILD)/$(SONAME)
	install -D -m 644 $< $(DESTDIR)$(LIBDIR)/libpve-nfs-rdma.so.$(VERSION)
	ln -sf libpve-nfs-rdma.so.$(VERSION) $(DESTDIR)$(LIBDIR)/$(SONAME)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libpve-nfs-rdma.so
	install -D -m 644 -t $(DESTDIR)$(INCLUDEDIR) lib/pve-nfs-rdma.h
	$(call fill,lib/pve-nfs-rdma.pc.in,$(LIBDIR)/pkgconfig/pve-nfs-rdma.pc)
