CLI_OBJECTS := $(call objects,cmd/cli)
COMMAND_FOLDERS := $(addprefix cmd/pve-nfs-rdma,/all-nodes /bench) cmd/pve-nfs-rdma

all: $(BUILD)/pve-nfs-rdma
$(BUILD)/pve-nfs-rdma: $(call objects,$(COMMAND_FOLDERS)) $(CLI_OBJECTS) $(PRIVATE_LIB)
	$(link)

.PHONY: install-command
install: install-command
install-command: $(BUILD)/pve-nfs-rdma
	install -D -t $(DESTDIR)$(SBINDIR) $^
