/* Unit tests. Each runs in a process of its own, inside an empty scratch folder. */
#pragma once

#include "base/cleanup.h"
#include "base/ctx.h"
#include "base/error.h"

#define TEST(name)                                                                                 \
	static void test_##name(void);                                                             \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		harness_register(__FILE_NAME__, #name, test_##name);                               \
	}                                                                                          \
	static void test_##name(void)

/* A failed expectation ends its test. */
#define EXPECT(condition) ((condition) ? (void)0 : harness_fail(__FILE__, __LINE__, #condition))
#define EXPECT_INT(found, wanted) harness_expect_int(__FILE__, __LINE__, #found, found, wanted)
#define EXPECT_STR(found, wanted) harness_expect_str(__FILE__, __LINE__, #found, found, wanted)
#define EXPECT_CONTAINS(found, part) harness_expect_part(__FILE__, __LINE__, #found, found, part)

/* A context rooted in the scratch folder, which is also the working directory. */
struct pnr_ctx *test_ctx(void);
/* Writes a file, and the folders above it. */
void test_write(const char *path, const char *content);
struct pnr_text test_text(const char *string);

void harness_register(const char *file, const char *name, void (*run)(void));
_Noreturn void harness_fail(const char *file, int line, const char *message);
void harness_expect_int(const char *file, int line, const char *what, long long found,
			long long wanted);
void harness_expect_str(const char *file, int line, const char *what, const char *found,
			const char *wanted);
void harness_expect_part(const char *file, int line, const char *what, const char *found,
			 const char *part);
