/* Starts other programs: by argument vector, with a deadline, and with their output kept. */
#pragma once

#include "base/child.h"
#include "base/error.h"

/* Start from { 0 }. */
struct pnr_program {
	struct pnr_child child;
	char name[64];
	bool started;
	int output_fd, errors_fd;
	struct pnr_text output, errors; /* filled in when it has ended */
};

/* @argv[0] is looked up in PATH. Standard input is empty. */
int pnr_program_start(const struct pnr_ctx *ctx, struct pnr_program *program,
		      const char *const argv[], struct pnr_error *err);

/*
 * Returns the exit status; if that is not 0, @err has the program's own complaint as its cause.
 * Returns -ETIME if it is still running at @deadline, and one may then wait again.
 */
int pnr_program_wait(struct pnr_program *program, pnr_deadline deadline, struct pnr_error *err);
/* Kills the program if it still runs. */
void pnr_drop_program(struct pnr_program *program);

/* Runs a program for its effect. Any exit status but 0 is -EIO. */
int pnr_program_run(const struct pnr_ctx *ctx, const char *const argv[], pnr_deadline deadline,
		    struct pnr_error *err);
