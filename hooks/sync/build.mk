all: $(BUILD)/sync
$(BUILD)/sync: $(call objects,hooks/sync) $(BUILD)/hooks/keeper/supervisor.o $(PRIVATE_LIB)
	$(link)

.PHONY: install-sync
install: install-sync
install-sync: $(BUILD)/sync
	install -D -t $(DESTDIR)$(LIBEXECDIR) $^
	$(call fill,hooks/sync/pve-nfs-rdma-sync.service.in,$(UNITDIR)/pve-nfs-rdma-sync.service)
	install -d $(DESTDIR)$(UNITDIR)/multi-user.target.wants
	ln -sf ../pve-nfs-rdma-sync.service $(DESTDIR)$(UNITDIR)/multi-user.target.wants
