.PHONY: install-monitoring
install: install-monitoring
install-monitoring:
	$(call fill,monitoring/pve-nfs-rdma-metrics.service.in,$(UNITDIR)/pve-nfs-rdma-metrics.service)
	install -D -m 644 -t $(DESTDIR)$(UNITDIR) monitoring/pve-nfs-rdma-metrics.timer
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/pve-nfs-rdma/monitoring \
		monitoring/alerts.yml monitoring/dashboard.json
