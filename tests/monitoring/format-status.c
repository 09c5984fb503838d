/* Gives the JSON of `status` on stdin to a formatter, so that tests can show it any state. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "cmd/pve-nfs-rdma/nagios.h"
#include "cmd/pve-nfs-rdma/prometheus.h"

int main(int argc, char **argv)
{
	PNR_AUTO(text) struct pnr_text input = { 0 };
	PNR_AUTO(text) struct pnr_text output = { 0 };

	if (argc != 2 || pnr_fd_read(STDIN_FILENO, SIZE_MAX, &input) < 0)
		return 64;

	PNR_AUTO(json) json_object *status = pnr_json_parse(&input);

	if (pnr_equal(argv[1], "nagios"))
		return status_print_nagios(status);
	status_format_prometheus(status, &output);
	return fputs(pnr_text_string(&output), stdout) < 0;
}
