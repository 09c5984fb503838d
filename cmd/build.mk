CLI_OBJECTS := $(call objects,cmd/cli)

all: $(BUILD)/pve-nfs-rdma
$(BUILD)/pve-nfs-rdma: $(call objects,cmd/pve-nfs-rdma) $(CLI_OBJECTS) $(PRIVATE_LIB)
	$(link)

.PHONY: install-command
install: install-command
install-command: $(BUILD)/pve-nfs-rdma
	install -D -t $(DESTDIR)$(SBINDIR) $^
