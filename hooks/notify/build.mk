.PHONY: install-notify
install: install-notify
install-notify:
	install -D -t $(DESTDIR)$(DATADIR)/pve-nfs-rdma/notify \
		$(addprefix hooks/notify/,mail-root webhook start-guests)
