all: $(BUILD)/pve-nfs-rdma-stanza
$(BUILD)/pve-nfs-rdma-stanza: $(call objects,cmd/stanza) $(CLI_OBJECTS) $(PRIVATE_LIB)
	$(link)

.PHONY: install-stanza
install: install-stanza
install-stanza: $(BUILD)/pve-nfs-rdma-stanza
	install -D -t $(DESTDIR)$(SBINDIR) $^
