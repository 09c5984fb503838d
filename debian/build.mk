DEB_SUITES := bookworm trixie
DEB_SUITE = $(shell . /etc/os-release && echo "$$VERSION_CODENAME")
DEB_WORK = $(BUILD)/deb/work-$(DEB_SUITE)

.PHONY: deb deb-here apt-repository test-bookworm

# For both releases, each in a chroot of the lab's image.
deb: $(DEB_SUITES:%=deb-%)
deb-%: FORCE
	tests/setup base
	PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests $(PYTHON) -m support.packages $*

# For the release that runs here. dpkg-buildpackage works on a copy, since it litters and cleans.
deb-here:
	rm -rf $(DEB_WORK) $(BUILD)/deb/$(DEB_SUITE)
	mkdir -p $(DEB_WORK)/source $(BUILD)/deb/$(DEB_SUITE)/debug
	cp -R $(filter-out build $(BUILD),$(wildcard *)) $(DEB_WORK)/source
	cd $(DEB_WORK)/source && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign \
		--ignore-builtin-builddeps
	mv $(DEB_WORK)/*-dbgsym_*.deb $(BUILD)/deb/$(DEB_SUITE)/debug
	mv $(DEB_WORK)/*.deb $(BUILD)/deb/$(DEB_SUITE)
	rm -rf $(DEB_WORK)

APT_REPOSITORY ?= $(BUILD)/apt
apt-repository:
	@mkdir -p $(BUILD)/deb
	@debian/make-repository $(BUILD)/deb '$(APT_REPOSITORY)' '$(KEY)'

test-bookworm: deb-bookworm
	LAB_SUITE=bookworm LAB_INSTALL=deb $(PYTEST) tests/lab/test_add.py tests/lab/test_boot.py \
		tests/lab/test_failover.py::test_a_silent_cut_moves_every_storage_and_keeps_the_locks \
		tests/lab/test_package.py::test_systemd_and_a_guest_survive_an_upgrade_in_an_outage
