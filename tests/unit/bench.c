#include "base/array.h"
#include "bench/run.h"
#include "harness.h"

#define FIO_RESULT(error, iops)                                                                    \
	"{'jobs':[{'error':" error ",'read':{'io_bytes':30,'bw_bytes':3,'iops':0.75},"             \
	"'write':{'io_bytes':10,'bw_bytes':1,'iops':0.25},"                                        \
	"'mixed':{'io_bytes':40,'bw_bytes':4,'iops':" iops ",'lat_ns':{'max':9000000,"             \
	"'mean':1500000.0,'percentile':{'95.000000':2000000,'99.000000':4000000}}}}]}"

static int parse(const char *output, struct pnr_figures *figures, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = test_text(output);

	for (char *quote; (quote = strchr(text.data, '\''));)
		*quote = '"';
	return pnr_figures_parse(&text, figures, err);
}

TEST(fios_figures_are_read_after_its_notes)
{
	struct pnr_figures figures;

	EXPECT_INT(parse("note: {odd}\n" FIO_RESULT("0", "1.0"), &figures, NULL), 0);
	EXPECT(figures.total.iops == 1 && figures.read.bytes == 30 && figures.write.bytes == 10);
	EXPECT(figures.mean_ms == 1.5 && figures.p95_ms == 2 && figures.p99_ms == 4 &&
	       figures.max_ms == 9);
}

TEST(a_result_without_figures_is_an_error)
{
	static const char *const broken[] = { "",
					      "{'jobs':[]}",
					      "{'jobs':[{",
					      FIO_RESULT("0", "0"),
					      FIO_RESULT("0", "-1"),
					      FIO_RESULT("0", "NaN"),
					      FIO_RESULT("0", "'1'") };
	struct pnr_figures figures;

	for (size_t i = 0; i < PNR_COUNT(broken); i++)
		EXPECT_INT(parse(broken[i], &figures, NULL), -EBADMSG);
	EXPECT_INT(parse(FIO_RESULT("28", "1"), &figures, NULL), -ENOSPC);
}

static const char *grade(enum pnr_purpose purpose, double value)
{
	return pnr_grade(purpose, &(struct pnr_figures){ .total.iops = value, .mean_ms = value });
}

TEST(each_grade_starts_at_its_step)
{
	const char *names[] = { "poor", "fair", "good", "excellent", "outstanding" };
	const double reads[] = { 1000, 3000, 8000, 15000 }, writes[] = { 500, 1500, 4000, 8000 };
	const double latencies[] = { 50, 20, 10, 5 };

	for (size_t i = 0; i < PNR_COUNT(reads); i++) {
		EXPECT_STR(grade(PNR_READ_GRADE, reads[i] - 1), names[i]);
		EXPECT_STR(grade(PNR_READ_GRADE, reads[i]), names[i + 1]);
		EXPECT_STR(grade(PNR_WRITE_GRADE, writes[i] - 1), names[i]);
		EXPECT_STR(grade(PNR_WRITE_GRADE, writes[i]), names[i + 1]);
		EXPECT_STR(grade(PNR_LATENCY_GRADE, latencies[i] + 0.1), names[i]);
		EXPECT_STR(grade(PNR_LATENCY_GRADE, latencies[i]), names[i + 1]);
	}
	EXPECT(!grade(PNR_UNGRADED, 1) && !grade(PNR_GUEST_ESTIMATE, 1));
}

TEST(a_difference_within_the_noise_is_a_tie)
{
	const struct pnr_spread steady = { 1000, 1000, 1000 };

	EXPECT(pnr_is_tie(&steady, &(struct pnr_spread){ 950, 950, 950 }));
	EXPECT(!pnr_is_tie(&steady, &(struct pnr_spread){ 940, 935, 945 }));
	EXPECT(pnr_is_tie(&steady, &(struct pnr_spread){ 800, 700, 900 }));
	EXPECT(!pnr_is_tie(&steady, &(struct pnr_spread){ 500, 400, 600 }));
}

TEST(every_setup_takes_every_place)
{
	for (size_t position = 0; position < 3; position++) {
		unsigned seen = 0;

		for (unsigned round = 0; round < 3; round++)
			seen |= 1U << pnr_setup_in_turn(3, 3, round, position);
		EXPECT_INT(seen, 7);
	}
	EXPECT(pnr_setup_in_turn(5, 2, 1, 0) != pnr_setup_in_turn(5, 2, 0, 0));
}

/* A run of three rounds on a link of 1 Gbit/s, whose setups have 1, 2, 4... connections. */
static struct pnr_run *new_run(enum pnr_bench_kind kind, const char *profile, size_t setups)
{
	static struct pnr_sample samples[PNR_MAX_SETUPS * 8 * 3];
	static struct pnr_run run;

	run = (struct pnr_run){
		.request = { kind, "fast", profile ? pnr_profile_find(profile) : &pnr_tune_profile,
			     .runtime = 1, .repeat = 3, .size = 1 << 30 },
		.setups.count = setups,
		.route.speed_mbps = 1000,
		.samples = samples,
	};
	for (size_t i = 0; i < setups; i++) {
		struct pnr_setup *setup = &run.setups.items[i];

		setup->connections = setup->storage.nconnect = 1U << i;
		PNR_COPY(setup->name, PNR_FMT("rdma-%u", setup->connections));
	}
	return &run;
}

/* Every job of the setup gets @iops, and 1 % more and less in the other rounds. */
static void measure(const struct pnr_run *run, size_t setup, double iops)
{
	for (size_t job = 0; job < run->request.profile->count; job++)
		for (unsigned round = 0; round < 3; round++)
			pnr_run_samples(run, setup, job)[round] = (struct pnr_sample){
				.figures.total.iops = iops * (double[]){ 1.01, 0.99, 1 }[round],
			};
}

static json_object *at(json_object *result, const char *pointer)
{
	json_object *found = NULL;

	EXPECT_INT(json_pointer_get(result, pointer, &found), 0);
	return found;
}

static const char *text_at(const struct pnr_run *run, const char *pointer)
{
	PNR_AUTO(json) json_object *result = pnr_run_describe(run);
	static char text[1024];

	PNR_COPY(text, json_object_to_json_string_ext(at(result, pointer), 0));
	return text;
}

TEST(more_than_the_link_carries_gets_no_grade)
{
	struct pnr_run *run = new_run(PNR_BENCH_SINGLE, "quick", 1);
	struct pnr_figures *figures = &pnr_run_samples(run, 0, 1)->figures;

	measure(run, 0, 20000);
	figures->read.bytes_per_second = figures->write.bytes_per_second = 118e6;
	EXPECT_STR(text_at(run, "/jobs/1/results/0/grade"), "\"outstanding\"");
	figures->read.bytes_per_second = 769 << 20;
	EXPECT_STR(text_at(run, "/jobs/1/results/0/grade"), "null");
	EXPECT_STR(text_at(run, "/jobs/1/results/0/flags"), "[\"exceeds-link\"]");
	EXPECT_STR(text_at(run, "/mounts/0/guests"), "null");
	EXPECT_CONTAINS(text_at(run, "/warnings/0/text"), "random-read");
	run->route.speed_mbps = 0;
	EXPECT_STR(text_at(run, "/warnings/0/code"), "\"unknown-link\"");
}

TEST(the_mounts_counters_must_agree_with_fio)
{
	struct pnr_sample sample = { .figures = { .write.bytes = 1 << 30, .total.bytes = 1 << 30 },
				     .bytes_written = 1 << 30 };

	EXPECT(!pnr_is_unconfirmed(&sample) && !pnr_had_company(&sample));
	sample.bytes_read = 1 << 30;
	EXPECT(pnr_had_company(&sample));
	sample.bytes_written /= 2;
	EXPECT(pnr_is_unconfirmed(&sample));
}

TEST(the_median_run_gives_the_figures)
{
	struct pnr_run *run = new_run(PNR_BENCH_SINGLE, "quick", 1);

	measure(run, 0, 1000);
	run->samples[0].figures.max_ms = 900;
	run->samples[2].figures.p95_ms = 51;
	EXPECT_STR(text_at(run, "/jobs/0/results/0/iops"), "1000.0");
	EXPECT_STR(text_at(run, "/jobs/0/results/0/iops_runs"), "[1010.0,990.0,1000.0]");
	EXPECT_STR(text_at(run, "/jobs/0/results/0/max_ms"), "900.0000");
	EXPECT_STR(text_at(run, "/jobs/0/results/0/flags"), "[\"slow-tail\"]");
}

TEST(guests_follow_the_rule_of_thumb)
{
	struct pnr_run *run = new_run(PNR_BENCH_SINGLE, "vm", 1);

	measure(run, 0, 20000);
	EXPECT_STR(text_at(run, "/mounts/0/guests/count"), "300");
	run->request.guest_iops = 500;
	EXPECT_STR(text_at(run, "/mounts/0/guests/count"), "40");
	EXPECT_CONTAINS(text_at(run, "/mounts/0/guests/assumption"), "500 IOPS");
}

TEST(files_that_fit_the_servers_cache_are_noted)
{
	struct pnr_run *run = new_run(PNR_BENCH_SINGLE, "quick", 1);

	measure(run, 0, 1000);
	EXPECT_CONTAINS(text_at(run, "/warnings"), "files probably fit");
	run->request.server_memory = run->request.size;
	EXPECT_CONTAINS(text_at(run, "/warnings"), "files fit");
	run->request.server_memory /= 2;
	EXPECT_STR(text_at(run, "/warnings"), "[]");
}

TEST(only_a_clear_and_credible_lead_wins)
{
	struct pnr_run *run = new_run(PNR_BENCH_COMPARE, "quick", 2);

	measure(run, 0, 1000);
	measure(run, 1, 1030);
	EXPECT_STR(text_at(run, "/jobs/0/winner"), "null");
	measure(run, 1, 1200);
	EXPECT_STR(text_at(run, "/jobs/0/winner"), "\"rdma-2\"");
	pnr_run_samples(run, 1, 0)->figures.read.bytes = 1 << 20;
	EXPECT_STR(text_at(run, "/jobs/0/results/1/best"), "false");
	EXPECT_STR(text_at(run, "/jobs/0/winner"), "null");
}

TEST(tuning_takes_the_smallest_that_ties_with_the_best)
{
	struct pnr_run *run = new_run(PNR_BENCH_TUNE, NULL, 5);
	const double iops[] = { 1000, 1900, 3000, 3100, 3050 };

	for (size_t i = 0; i < PNR_COUNT(iops); i++)
		measure(run, i, iops[i]);
	EXPECT_STR(text_at(run, "/recommendation/nconnect"), "4");
}

TEST(tuning_recommends_nothing_that_the_kernel_ignores)
{
	struct pnr_run *run = new_run(PNR_BENCH_TUNE, NULL, 2);

	measure(run, 0, 1000);
	run->setups.items[1].connections = 1;
	run->setups.items[1].skipped = true;
	EXPECT_STR(text_at(run, "/recommendation/nconnect"), "null");
	EXPECT_CONTAINS(text_at(run, "/recommendation/reason"), "ignores nconnect");
	EXPECT_STR(text_at(run, "/warnings/0/code"), "\"nconnect-ignored\"");
}
