LIB_FOLDERS := $(patsubst %/,%,$(wildcard lib/*/)) lib fstab-gen pve-config
LIB_OBJECTS := $(call objects,$(LIB_FOLDERS))
SONAME := libpve-nfs-rdma.so.0

# Our own programs link this archive, and so reach more than the shared library exports.
PRIVATE_LIB := $(BUILD)/libpnr-private.a
$(PRIVATE_LIB): $(LIB_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^
