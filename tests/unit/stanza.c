#include "base/array.h"
#include "tests/unit/harness.h"
#include "tests/unit/stanza-laws.h"

TEST(edits_keep_their_promises_on_random_files)
{
	static const char *const lines[] = {
		"",
		"",
		"",
		"",
		"0",
		" ",
		"# note",
		"\t# note",
		"dir: aa",
		"dir: bb",
		"DIR:cc",
		"nfs: aa",
		"lvm: dd",
		"drbd: ee",
		"dir: local",
		" dir: ff",
		"\tpath /mnt/a",
		"\tpath /mnt/b",
		"  path /var/lib/vz",
		"\tpath /a b",
		"\texport /caf\xc3\xa9",
		"\tserver nas",
		"\tvgname vg",
		"\tcontent none,iso",
		"\tcontent iso",
		"\tnodes a,b",
		"\tshared",
		"\tshared yes",
		"shared 1",
	};
	unsigned seed = 1;

	for (int round = 0; round < 1500; round++) {
		PNR_AUTO(text) struct pnr_text text = test_text(round % 9 ? "" : "\xef\xbb\xbf");

		for (int left = rand_r(&seed) % 16; left > 0; left--) {
			const char *line = lines[rand_r(&seed) % PNR_COUNT(lines)];
			const char *end = rand_r(&seed) % 12 ? "\n" : "\r\n";

			pnr_text_printf(&text, "%s%s", line, left == 1 && round % 2 ? "" : end);
		}
		assert_stanza_laws(&text);
	}
}
