/* Runs a function that may block for ever, in a child that can be abandoned. */
#pragma once

#include "base/child.h"
#include "base/error.h"

/*
 * Runs in the child, with no open file but /dev/null. It may read all of the parent's memory, but
 * only @data and @err come back: so leave no pointer to new memory in them.
 */
typedef int pnr_task_fn(void *data, struct pnr_error *err);

/* Start from { 0 }. */
struct pnr_task {
	struct pnr_child child;
	struct pnr_task_page *page; /* shared with the child */
	void *data;
	size_t size;
	bool stays;
};

/* @data, of @size bytes, must outlive the task. */
int pnr_task_start(struct pnr_task *task, pnr_task_fn *fn, void *data, size_t size,
		   struct pnr_error *err);
/*
 * The same, for work that comes so often that a fork would be most of its cost: the child stays
 * after it has answered. Apart from @data, it goes on seeing the parent's memory as it is now.
 */
int pnr_task_start_staying(struct pnr_task *task, pnr_task_fn *fn, void *data, size_t size,
			   struct pnr_error *err);
/* Has such a child, which must have answered, run again on today's @data. False if it is gone. */
bool pnr_task_repeat(struct pnr_task *task);
/*
 * Returns what the function returned, with @data updated. If it is still running at @deadline,
 * returns -ETIME: @data shows how far it has come, and one may wait again.
 */
int pnr_task_wait(struct pnr_task *task, pnr_deadline deadline, struct pnr_error *err);
/* The child's own copy of @data, for a value that it should see change. */
void *pnr_task_data(const struct pnr_task *task);
/* Abandons the task if it still runs. */
void pnr_drop_task(struct pnr_task *task);

/* Start, wait and drop in one. */
int pnr_task_run(pnr_task_fn *fn, void *data, size_t size, pnr_deadline deadline,
		 struct pnr_error *err);
