test-programs: $(BUILD)/format-status
$(BUILD)/format-status: $(call objects,tests/monitoring) $(BUILD)/cmd/pve-nfs-rdma/nagios.o \
		$(BUILD)/cmd/pve-nfs-rdma/prometheus.o $(PRIVATE_LIB)
	$(link)
