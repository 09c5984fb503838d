/* Without an argument, lists the tests. With one, runs that test in the working directory. */
#include "tests/unit/harness.h"

#include "base/file.h"
#include "base/path.h"

#define MAX_TESTS 2048

static struct {
	char name[160];
	void (*run)(void);
} tests[MAX_TESTS];
static size_t test_count;

void harness_register(const char *file, const char *name, void (*run)(void))
{
	EXPECT(test_count < MAX_TESTS);
	pnr_format(tests[test_count].name, sizeof(tests[0].name), "%.*s.%s",
		   (int)strcspn(file, "."), file, name);
	tests[test_count++].run = run;
}

void harness_fail(const char *file, int line, const char *message)
{
	fprintf(stderr, "%s:%d: expected %s\n", file, line, message);
	_exit(EXIT_FAILURE);
}

void harness_expect_int(const char *file, int line, const char *what, long long found,
			long long wanted)
{
	if (found != wanted)
		harness_fail(file, line, PNR_FMT("%s to be %lld, not %lld", what, wanted, found));
}

static _Noreturn void fail_on_text(const char *file, int line, const char *message,
				   const char *found, const char *wanted)
{
	fprintf(stderr, "found:  <%s>\nwanted: <%s>\n", found ? found : "NULL",
		wanted ? wanted : "NULL");
	harness_fail(file, line, message);
}

void harness_expect_str(const char *file, int line, const char *what, const char *found,
			const char *wanted)
{
	if (!pnr_equal(found, wanted))
		fail_on_text(file, line, PNR_FMT("%s to be equal", what), found, wanted);
}

void harness_expect_part(const char *file, int line, const char *what, const char *found,
			 const char *part)
{
	if (!found || !strstr(found, part))
		fail_on_text(file, line, PNR_FMT("%s to contain that", what), found, part);
}

struct pnr_ctx *test_ctx(void)
{
	struct pnr_ctx *ctx;

	EXPECT(pnr_ctx_new(".", &ctx) == 0);
	return ctx;
}

void test_write(const char *path, const char *content)
{
	EXPECT_INT(pnr_make_folders(pnr_path_to_parent(PNR_FMT("%s", path))), 0);

	PNR_AUTO(fclose) FILE *file = fopen(path, "we");

	EXPECT(file && fputs(content, file) >= 0);
}

struct pnr_text test_text(const char *string)
{
	struct pnr_text text = { 0 };

	pnr_text_append(&text, string, strlen(string));
	return text;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < test_count; i++) {
		if (argc < 2) {
			puts(tests[i].name);
		} else if (pnr_equal(argv[1], tests[i].name)) {
			tests[i].run();
			return EXIT_SUCCESS;
		}
	}
	return argc < 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
