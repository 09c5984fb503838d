all: $(BUILD)/hook
$(BUILD)/hook: $(call objects,hooks/guest) $(CLI_OBJECTS) $(PRIVATE_LIB)
	$(link)

.PHONY: install-hook
install: install-hook
install-hook: $(BUILD)/hook
	install -D -t $(DESTDIR)$(LIBEXECDIR) $^
