# Each man page lies beside its program.
MAN_SOURCES := $(wildcard cmd/*/*.[58].scd hooks/*/*.8.scd)
MAN_PAGES := $(MAN_SOURCES:%.scd=$(BUILD)/%)

$(MAN_PAGES): $(BUILD)/%: %.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

.PHONY: install-man
test-programs: $(MAN_PAGES)
install: install-man
install-man: $(MAN_PAGES)
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/man/man5 $(filter %.5,$^)
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/man/man8 $(filter %.8,$^)
