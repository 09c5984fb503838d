all: $(BUILD)/keeper
$(BUILD)/keeper: $(call objects,hooks/keeper) $(PRIVATE_LIB)
	$(link)

.PHONY: install-keeper
install: install-keeper
install-keeper: $(BUILD)/keeper hooks/keeper/cluster-log
	install -D -t $(DESTDIR)$(LIBEXECDIR) $^
	$(call fill,hooks/keeper/pve-nfs-rdma@.service.in,$(UNITDIR)/pve-nfs-rdma@.service)
	$(call fill,hooks/keeper/pve-nfs-rdma-guard@.service.in,$(UNITDIR)/pve-nfs-rdma-guard@.service)
	$(call fill,hooks/keeper/pve-nfs-rdma-shutdown@.service.in,$(UNITDIR)/pve-nfs-rdma-shutdown@.service)
	install -D -m 644 hooks/keeper/modules-load.conf \
		$(DESTDIR)$(PREFIX)/lib/modules-load.d/pve-nfs-rdma.conf
