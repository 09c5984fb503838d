all: $(BUILD)/pvesm $(BUILD)/pve-nfs-rdma-scan

# Linked without $(LDLIBS): the shim may use only those parts of the archive that need just libc.
$(BUILD)/pvesm: $(call objects,cmd/pvesm) $(PRIVATE_LIB)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

$(BUILD)/pve-nfs-rdma-scan: $(call objects,cmd/pvesm/scanner) $(BUILD)/cmd/pve-nfs-rdma/scan.o \
		$(CLI_OBJECTS) $(PRIVATE_LIB)
	$(link)

.PHONY: install-pvesm
install: install-pvesm
install-pvesm: $(BUILD)/pvesm $(BUILD)/pve-nfs-rdma-scan
	install -D -t $(DESTDIR)$(LIBEXECDIR) $^
