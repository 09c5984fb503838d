#include "base/program.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/file.h"

#define MAX_OUTPUT (64 << 20)

static int spawn(struct pnr_program *program, const char *const argv[])
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	pid_t pid;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&files);

	int r = posix_spawn_file_actions_adddup2(&files, program->output_fd, STDOUT_FILENO);

	if (r == 0)
		r = posix_spawn_file_actions_adddup2(&files, program->errors_fd, STDERR_FILENO);
	if (r == 0)
		r = posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
	if (r == 0)
		r = posix_spawnp(&pid, argv[0], &files, &attributes, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return r ? -r : pnr_child_adopt(&program->child, pid);
}

int pnr_program_start(const struct pnr_ctx *ctx, struct pnr_program *program,
		      const char *const argv[], struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text command = { 0 };

	pnr_text_shell_command(&command, argv);
	pnr_log(ctx, LOG_DEBUG, "running %s", pnr_text_string(&command));

	/* Files in memory never fill up as pipes do, so any number of programs can run at once. */
	*program = (struct pnr_program){
		.started = true,
		.output_fd = memfd_create("output", MFD_CLOEXEC),
		.errors_fd = memfd_create("errors", MFD_CLOEXEC),
	};
	PNR_COPY(program->name, argv[0]);

	int r = program->output_fd < 0 || program->errors_fd < 0 ? -errno : spawn(program, argv);

	if (r == 0)
		return 0;
	pnr_drop_program(program);
	if (r == -ENOENT)
		return pnr_fail(err, ENOENT, PNR_E_NOT_INSTALLED, PNR_FMT("cannot run %s", argv[0]),
				"it is not installed, or not in PATH", "install it");
	return pnr_fail_errno(err, r, PNR_FMT("cannot run %s", argv[0]));
}

static int collect(int fd, struct pnr_text *ret)
{
	return lseek(fd, 0, SEEK_SET) < 0 ? -errno : pnr_fd_read(fd, MAX_OUTPUT, ret);
}

static void describe_failure(const struct pnr_program *program, int status, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text complaint = { 0 };
	struct pnr_line line = { 0 };

	while (complaint.length < sizeof(err->cause) &&
	       pnr_text_next_line(&program->errors, &line)) {
		int length = line.length - (line.length && line.start[line.length - 1] == '\r');

		if (length)
			pnr_text_join(&complaint, "; ", PNR_FMT("%.*s", length, line.start));
	}
	pnr_error_set(err, PNR_E_PROGRAM_FAILED, PNR_FMT("%s failed", program->name),
		      complaint.length ? complaint.data : PNR_FMT("exit status %d", status), "");
}

int pnr_program_wait(struct pnr_program *program, pnr_deadline deadline, struct pnr_error *err)
{
	int status = pnr_child_wait(&program->child, deadline);

	if (status == -ETIMEDOUT)
		return pnr_fail(err, ETIME, PNR_E_TIMEOUT,
				PNR_FMT("%s did not finish", program->name),
				"it was still running at the deadline", "raise --timeout");

	int r = status < 0 ? status : collect(program->output_fd, &program->output);

	if (r == 0)
		r = collect(program->errors_fd, &program->errors);
	if (r < 0)
		return pnr_fail_errno(err, r,
				      PNR_FMT("cannot get the result of %s", program->name));
	if (status)
		describe_failure(program, status, err);
	return status;
}

void pnr_drop_program(struct pnr_program *program)
{
	if (!program->started)
		return;
	pnr_child_abandon(&program->child);
	pnr_drop_close(&program->output_fd);
	pnr_drop_close(&program->errors_fd);
	pnr_drop_text(&program->output);
	pnr_drop_text(&program->errors);
	program->started = false;
}

int pnr_program_run(const struct pnr_ctx *ctx, const char *const argv[], pnr_deadline deadline,
		    struct pnr_error *err)
{
	PNR_AUTO(program) struct pnr_program program = { 0 };
	int r = pnr_program_start(ctx, &program, argv, err);

	if (r == 0)
		r = pnr_program_wait(&program, deadline, err);
	return r > 0 ? -EIO : r;
}
