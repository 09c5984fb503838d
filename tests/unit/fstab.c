#include "base/array.h"
#include "fstab-gen/entry.h"
#include "harness.h"

#define ROOT "/dev/pve/root / ext4 errors=remount-ro 0 1"
#define OURS                                                                                       \
	"192.0.2.1:/export/vm /mnt/pve/fast nfs proto=rdma,port=20049,vers=4.2,hard,nofail,"       \
	"_netdev,x-pve-nfs-rdma.id=fast 0 0"

static struct pnr_storage storage_named(const char *id)
{
	struct pnr_storage storage = { .server = "192.0.2.1",
				       .export = "/export/vm",
				       .version = PNR_NFS_4_2,
				       .boot_wait = PNR_DEFAULT_BOOT_WAIT };

	PNR_COPY(storage.id, id);
	PNR_COPY(storage.path, PNR_FMT(PNR_DEFAULT_PATH, id));
	return storage;
}

static void edit(struct pnr_text *text, const struct pnr_storage *storage, bool keep)
{
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	struct pnr_text changed = { 0 };

	EXPECT_INT(pnr_fstab_parse(text, &fstab, NULL), 0);

	const struct pnr_fstab_entry *old = pnr_fstab_by_path(&fstab, storage->path);

	EXPECT_INT(keep ? pnr_fstab_put(&fstab, old, storage, &changed, NULL)
			: pnr_fstab_drop(&fstab, old, &changed, NULL),
		   0);
	pnr_drop_text(text);
	*text = changed;
}

static void expect_put(const char *before, const char *after)
{
	PNR_AUTO(text) struct pnr_text text = test_text(before);
	struct pnr_storage storage = storage_named("fast");

	edit(&text, &storage, true);
	EXPECT_STR(text.data, after);
}

TEST(a_new_line_ends_as_the_file_does)
{
	expect_put("", OURS "\n");
	expect_put(ROOT "\n", ROOT "\n" OURS "\n");
	expect_put(ROOT "\r\n", ROOT "\r\n" OURS "\r\n");
	expect_put("# no line feed", "# no line feed\n" OURS);
}

TEST(a_replaced_line_keeps_its_place_and_comment)
{
	expect_put("nas:/vm\t/mnt/pve/fast/  nfs rdma,bg 0 0  # rack 4\r\n" ROOT,
		   OURS "  # rack 4\r\n" ROOT);
}

TEST(a_line_that_means_the_same_is_left_alone)
{
	const char *aligned = "192.0.2.1:/export/vm/\t/mnt/pve/fast   nfs  _netdev,nofail,rw,"
			      "nfsvers=4.2,proto=rdma,x-pve-nfs-rdma.id=fast\n";

	expect_put(aligned, aligned);
}

static unsigned pick(unsigned *seed, size_t count)
{
	return (unsigned)rand_r(seed) % count;
}

static struct pnr_text random_fstab(unsigned *seed)
{
	static const char *const lines[] = {
		"",
		"\t ",
		ROOT,
		"# caf\xe9",
		"\xef\xbb\xbf# marked",
		"#nas:/vm /mnt/pve/old nfs x-pve-nfs-rdma.id=one",
		"broken",
		"ends in a backslash \\",
		"UUID=12ab\t/my\\040disk   xfs defaults 0 2 # comment",
		"//nas/share /mnt/smb cifs user=a,password=b#c",
		"nas:/iso /mnt/iso nfs rdma,rw,bg,hard 0 0",
	};
	static const char *const ends[] = { "\n", "\n", "\n", "\r\n", "\r", " \n", "" };
	struct pnr_text text = test_text("");

	for (unsigned left = pick(seed, 8); left; left--) {
		pnr_text_printf(&text, "%s", lines[pick(seed, PNR_COUNT(lines))]);
		pnr_text_append(&text, "", pick(seed, 20) == 0);
		pnr_text_printf(&text, "%s", ends[pick(seed, PNR_COUNT(ends))]);
	}
	return text;
}

static struct pnr_storage random_storage(unsigned *seed, const char *id)
{
	static const char *const sources[] = { "nas:/", "[2001:db8::1]:/a b",
					       "nas:/a\\040#,\u00e9" };
	static const char *const options[] = { "", "tcp,ro", "vers=3,nconnect=4", "port=1,soft" };
	struct pnr_storage storage = storage_named(id);
	const char *source = sources[pick(seed, PNR_COUNT(sources))];
	const char *chosen = options[pick(seed, PNR_COUNT(options))];

	EXPECT_INT(pnr_storage_set_source(&storage, source, NULL), 0);
	EXPECT_INT(pnr_entry_set_options(&storage, chosen, NULL, NULL), 0);
	return storage;
}

static bool ends_lines_with_returns(const struct pnr_text *text)
{
	return text->length && memchr(text->data, '\r', text->length - 1) &&
	       !memchr(text->data, '\n', text->length);
}

static void expect_refusal(const struct pnr_text *text, const struct pnr_storage *storage)
{
	PNR_AUTO(fstab) struct pnr_fstab fstab = { 0 };
	PNR_AUTO(text) struct pnr_text changed = { 0 };
	struct pnr_error err;

	EXPECT_INT(pnr_fstab_parse(text, &fstab, NULL), 0);
	EXPECT_INT(pnr_fstab_put(&fstab, NULL, storage, &changed, &err), -EINVAL);
	EXPECT(strstr(err.cause, "carriage returns"));
}

TEST(adding_is_repeatable_and_reversible_in_any_order)
{
	for (unsigned round = 1; round <= 500; round++) {
		unsigned seed = round, first = round % 2;
		PNR_AUTO(text) struct pnr_text original = random_fstab(&seed);
		PNR_AUTO(text) struct pnr_text text = { 0 };
		PNR_AUTO(text) struct pnr_text once = { 0 };
		struct pnr_storage storages[] = { random_storage(&seed, "one"),
						  random_storage(&seed, "two") };

		if (ends_lines_with_returns(&original)) {
			expect_refusal(&original, &storages[0]);
			continue;
		}
		pnr_text_append(&text, original.data, original.length);
		edit(&text, &storages[0], true);
		edit(&text, &storages[1], true);
		pnr_text_append(&once, text.data, text.length);
		edit(&text, &storages[first], true);
		EXPECT(pnr_text_equal(&text, &once));

		storages[first] = random_storage(&seed, storages[first].id);
		edit(&text, &storages[first], true);
		EXPECT(memcmp(text.data, original.data, original.length) == 0);

		edit(&text, &storages[first], false);
		edit(&text, &storages[!first], false);
		EXPECT(pnr_text_equal(&text, &original));
	}
}
