all: $(BUILD)/pve-nfs-rdma-fstab
$(BUILD)/pve-nfs-rdma-fstab: $(call objects,cmd/fstab) $(CLI_OBJECTS) $(PRIVATE_LIB)
	$(link)

.PHONY: install-fstab
install: install-fstab
install-fstab: $(BUILD)/pve-nfs-rdma-fstab
	install -D -t $(DESTDIR)$(SBINDIR) $^
