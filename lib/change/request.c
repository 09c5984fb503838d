#include "change/request.h"

#include "base/cleanup.h"
#include "base/storage.h"

const struct pnr_flag_info pnr_flags[] = {
#define FLAG(constant, flag, placeholder, help, kind) { flag, PNR_##kind##_FLAG },
#include "change/flags.def"
	{ "this-node", PNR_SWITCH_FLAG },
};

int pnr_request_new(const char *id, const char *source, struct pnr_request **ret,
		    struct pnr_error *err)
{
	PNR_AUTO(request) struct pnr_request *request = calloc(1, sizeof(*request));

	if (pnr_server_check_typed(source ?: "", err) < 0)
		return -EINVAL;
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
	PNR_EACH_FLAG(flag, request)
		free((char *)request->values[flag]);
	json_object_put(request->keys);
	free(request->id);
	free(request->source);
	free(request);
}

int pnr_request_put(struct pnr_request *request, enum pnr_flag flag, const char *value,
		    struct pnr_error *err)
{
	bool is_switch = pnr_flag_is_switch(flag);
	char *copy = NULL;

	if (!value || (is_switch && !pnr_list_has("0,1", value)))
		return pnr_fail(
			err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot set '%s'", pnr_flags[flag].name),
			"it cannot take that value", "give a string; for a switch, \"1\" or \"0\"");
	if (!(is_switch && value[0] == '0') && !(copy = strdup(value)))
		return pnr_fail_memory(err);
	free((char *)request->values[flag]);
	request->values[flag] = copy;
	return 0;
}

pnr_settings pnr_request_settings(const struct pnr_request *request)
{
	pnr_settings settings = request->source ? PNR_SETTING_SOURCE : 0;

	PNR_EACH_FLAG(flag, request)
		if (pnr_flags[flag].kind == PNR_MOUNT_FLAG)
			settings |= PNR_SETTING_AT(flag);
	return settings;
}

int pnr_request_set(struct pnr_request *request, const char *name, const char *value,
		    struct pnr_error *err)
{
	for (enum pnr_flag flag = 0; flag < PNR_FLAG_COUNT; flag++)
		if (pnr_equal(name, pnr_flags[flag].name))
			return pnr_request_put(request, flag, value, err);
	return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot set '%s'", name),
			"add and remove have no such flag",
			"give a flag's name without its dashes");
}
