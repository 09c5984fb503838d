all: $(BUILD)/generator
$(BUILD)/generator: $(call objects,hooks/generator) $(PRIVATE_LIB)
	$(link)

.PHONY: install-generator
install: install-generator
install-generator: $(BUILD)/generator
	install -D -t $(DESTDIR)$(LIBEXECDIR) $^
	$(call fill,hooks/generator/tmpfiles.conf.in,$(PREFIX)/lib/tmpfiles.d/pve-nfs-rdma.conf)
