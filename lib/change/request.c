#include "change/request.h"

#include "base/array.h"
#include "base/cleanup.h"

int pnr_request_new(const char *id, const char *source, struct pnr_request **ret,
		    struct pnr_error *err)
{
	PNR_AUTO(request) struct pnr_request *request = calloc(1, sizeof(*request));

	if (!request || !(request->id = strdup(id)) ||
	    (source && !(request->source = strdup(source))))
		return pnr_fail_memory(err);
	*ret = PNR_TAKE(request);
	return 0;
}

void pnr_request_free(struct pnr_request *request)
{
	if (!request)
		return;
	PNR_EACH(flag, request) {
		free(flag->name);
		free(flag->value);
	}
	free(request->items);
	free(request->id);
	free(request->source);
	free(request);
}

static struct pnr_flag *find(const struct pnr_request *request, const char *name)
{
	PNR_EACH(flag, request)
		if (pnr_equal(flag->name, name))
			return flag;
	return NULL;
}

int pnr_request_set(struct pnr_request *request, const char *name, const char *value,
		    struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot set '%s'", name);

	if (!pnr_list_has(PNR_MOUNT_FLAGS "," PNR_STANZA_FLAGS "," PNR_SWITCHES ",type", name))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, what, "add and remove have no such flag",
				"give a flag's name without its dashes");
	if (!value || (pnr_list_has(PNR_SWITCHES, name) && !pnr_list_has("0,1", value)))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, what, "it cannot take that value",
				"give a string; for a switch, \"1\" or \"0\"");

	PNR_AUTO(free) char *name_copy = strdup(name);
	PNR_AUTO(free) char *value_copy = strdup(value);
	struct pnr_flag *flag = find(request, name);

	if (!name_copy || !value_copy || (!flag && !(flag = PNR_APPEND(request))))
		return pnr_fail_memory(err);
	free(flag->name);
	free(flag->value);
	*flag = (struct pnr_flag){ PNR_TAKE(name_copy), PNR_TAKE(value_copy) };
	return 0;
}

const char *pnr_request_get(const struct pnr_request *request, const char *name)
{
	const struct pnr_flag *flag = find(request, name);

	return flag ? flag->value : NULL;
}

bool pnr_request_has(const struct pnr_request *request, const char *name)
{
	return pnr_equal(pnr_request_get(request, name), "1");
}
