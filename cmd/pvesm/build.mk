# Linked without $(LDLIBS): the shim may use only those parts of the archive that need just libc.
all: $(BUILD)/pvesm
$(BUILD)/pvesm: $(call objects,cmd/pvesm) $(PRIVATE_LIB)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

.PHONY: install-pvesm
install: install-pvesm
install-pvesm: $(BUILD)/pvesm
	install -D -t $(DESTDIR)$(LIBEXECDIR) $^
