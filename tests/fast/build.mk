# The C library has several names for each way of opening a file.
FAST_ALIASES := open64=open __open_2=open __open64_2=open openat64=openat fopen64=fopen

test-programs: $(BUILD)/mount-tables.so
$(BUILD)/mount-tables.so: $(call objects,tests/fast)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $(FAST_ALIASES:%=-Wl,--defsym=%) -o $@ $^
