# Proxmox VE looks nowhere else, whatever the prefix.
PLUGIN_FILE := /usr/share/perl5/PVE/Storage/Custom/NfsRdmaPlugin.pm
PVE_DAEMONS := pvedaemon pveproxy pvestatd pvescheduler spiceproxy pve-ha-lrm pve-ha-crm

all: $(BUILD)/plugin
$(BUILD)/plugin: $(call objects,hooks/plugin) $(PRIVATE_LIB)
	$(link)

.PHONY: install-plugin-program install-plugin uninstall-plugin
install: install-plugin-program
install-plugin-program: $(BUILD)/plugin
	install -D -t $(DESTDIR)$(LIBEXECDIR) $^

# Not a part of install, as a daemon that has not loaded the plugin erases the stanzas of its type.
install-plugin:
	$(call fill,hooks/plugin/NfsRdmaPlugin.pm,$(PLUGIN_FILE))
	$(if $(DESTDIR),,systemctl try-reload-or-restart $(PVE_DAEMONS))

uninstall: uninstall-plugin
uninstall-plugin:
	if [ -e $(DESTDIR)$(PLUGIN_FILE) ]; then \
		DPKG_ROOT='$(DESTDIR)' sh debian/pve-nfs-rdma-plugin.prerm remove && \
		rm $(DESTDIR)$(PLUGIN_FILE) \
		$(if $(DESTDIR),,&& systemctl try-reload-or-restart $(PVE_DAEMONS)); \
	fi
