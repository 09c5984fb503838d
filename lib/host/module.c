#include "host/module.h"

#include <libkmod.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/task.h"

#define MODULE "rpcrdma"
#define UNUSABLE "this node cannot use the " MODULE " module"
#define VENDOR_REMEDY                                                                              \
	"install the vendor's NFS/RDMA package (mlnx-nfsrdma-dkms for NVIDIA), or remove the "     \
	"vendor's drivers, then reboot"
#define LOAD_TIMEOUT_MS 60000

struct module {
	struct kmod_ctx *kmod;
	struct kmod_module *handle;
};

static void pnr_drop_module(struct module *module)
{
	kmod_module_unref(module->handle);
	kmod_unref(module->kmod);
}

const char *pnr_kernel_release(const struct pnr_ctx *ctx, char buffer[65])
{
	struct utsname names;

	if (pnr_file_read_line(PNR_PATH(ctx, "/proc/sys/kernel/osrelease"), buffer, 65) < 0 &&
	    uname(&names) == 0)
		pnr_copy(buffer, 65, names.release);
	return buffer;
}

static bool open_module(const struct pnr_ctx *ctx, const char *name, struct module *ret)
{
	const char *const settings[] = {
		PNR_PATH(ctx, "/etc/modprobe.d"),
		PNR_PATH(ctx, "/run/modprobe.d"),
		PNR_PATH(ctx, "/usr/local/lib/modprobe.d"),
		PNR_PATH(ctx, "/lib/modprobe.d"),
		NULL,
	};

	ret->kmod = kmod_new(PNR_PATH(ctx, "/lib/modules/%s", PNR_KERNEL_RELEASE(ctx)), settings);
	if (!ret->kmod)
		return false;
	kmod_set_log_priority(ret->kmod, LOG_EMERG); /* it would write to stderr */
	return kmod_module_new_from_name(ret->kmod, name, &ret->handle) == 0;
}

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

bool pnr_module_is_loaded(const struct pnr_ctx *ctx, const char *name)
{
	const char *state = PNR_FIRST_LINE(PNR_PATH(ctx, "/sys/module/%s/initstate", name));

	return *state ? pnr_equal(state, "live") : exists(PNR_PATH(ctx, "/sys/module/%s", name));
}

static bool command_line_bans(const struct pnr_ctx *ctx, const char *name)
{
	char line[4096], *rest = line;

	pnr_file_read_line(PNR_PATH(ctx, "/proc/cmdline"), line, sizeof(line));
	for (const char *word; (word = strsep(&rest, " "));)
		if (pnr_list_has(pnr_after(word, "module_blacklist="), name) ||
		    pnr_list_has(pnr_after(word, "modprobe.blacklist="), name))
			return true;
	return false;
}

static bool settings_ban(const struct module *module)
{
	const char *command = kmod_module_get_install_commands(module->handle);
	struct kmod_config_iter *names = kmod_config_get_blacklists(module->kmod);
	/* Hardening guides write "install NAME /bin/false", which never gets to the module. */
	bool banned = command && !strstr(command, "modprobe") && !strstr(command, "insmod");

	while (!banned && kmod_config_iter_next(names))
		banned = pnr_equal(kmod_config_iter_get_key(names),
				   kmod_module_get_name(module->handle));
	kmod_config_iter_free_iter(names);
	return banned;
}

bool pnr_module_is_blacklisted(const struct pnr_ctx *ctx, const char *name)
{
	PNR_AUTO(module) struct module module = { 0 };

	return command_line_bans(ctx, name) ||
	       (open_module(ctx, name, &module) && settings_ban(&module));
}

/* NVIDIA's drivers bring a stub of this name, which loads cleanly and registers nothing. */
static bool file_is_dummy(const struct module *module)
{
	struct kmod_list *fields = NULL, *field;
	bool dummy = false;

	kmod_module_get_info(module->handle, &fields);
	kmod_list_foreach(field, fields)
	{
		if (pnr_equal(kmod_module_info_get_key(field), "description"))
			dummy = strcasestr(kmod_module_info_get_value(field), "dummy");
	}
	kmod_module_info_free_list(fields);
	return dummy;
}

/* The real module uses sunrpc. Only what was loaded from a file has a list of holders. */
static bool loaded_is_dummy(const struct pnr_ctx *ctx)
{
	return exists(PNR_PATH(ctx, "/sys/module/" MODULE "/holders")) &&
	       exists(PNR_PATH(ctx, "/sys/module/sunrpc/holders")) &&
	       !exists(PNR_PATH(ctx, "/sys/module/sunrpc/holders/" MODULE));
}

int pnr_module_check(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	PNR_AUTO(module) struct module module = { 0 };
	bool loaded = pnr_module_is_loaded(ctx, MODULE);

	if (!open_module(ctx, MODULE, &module))
		return pnr_fail_memory(err);

	const char *path = kmod_module_get_path(module.handle);

	if (!loaded && !(path && exists(path)))
		return pnr_fail(
			err, ENOENT, PNR_E_MODULE_MISSING, UNUSABLE,
			PNR_FMT("/lib/modules/%s does not have it", PNR_KERNEL_RELEASE(ctx)),
			"if the running kernel's package was removed, reboot; "
			"otherwise reinstall that package");
	if (path && file_is_dummy(&module))
		return pnr_fail(err, ENOTSUP, PNR_E_MODULE_DUMMY, UNUSABLE,
				PNR_FMT("%s is a vendor's dummy, which does nothing", path),
				VENDOR_REMEDY);
	if (loaded && loaded_is_dummy(ctx))
		return pnr_fail(err, ENOTSUP, PNR_E_MODULE_DUMMY, UNUSABLE,
				"the loaded one is a vendor's dummy, which does nothing",
				"run 'modprobe -r " MODULE " && modprobe " MODULE "'");
	if (command_line_bans(ctx, MODULE))
		return pnr_fail(err, EPERM, PNR_E_MODULE_BLACKLISTED, UNUSABLE,
				"the kernel's command line blacklists it",
				"take it out of /etc/default/grub or /etc/kernel/cmdline, run "
				"'update-grub' or 'proxmox-boot-tool refresh', and reboot");
	if (settings_ban(&module))
		return pnr_fail(err, EPERM, PNR_E_MODULE_BLACKLISTED, UNUSABLE,
				"a file in modprobe.d blacklists it",
				"delete the line that 'grep -r " MODULE
				" /etc/modprobe.d /lib/modprobe.d' shows");
	return 0;
}

static bool is_vendors(const struct pnr_ctx *ctx, const struct kmod_module *module)
{
	const char *path = pnr_after(kmod_module_get_path(module) ?: "", ctx->root) ?: "";

	return strstr(path, "/updates/") || strstr(path, "/extra/");
}

/* A vendor's RDMA core has other symbols than the kernel's own modules expect. */
static bool needs_foreign_core(const struct pnr_ctx *ctx, const struct module *module)
{
	struct kmod_list *dependencies = kmod_module_get_dependencies(module->handle), *item;
	bool foreign = false;

	kmod_list_foreach(item, dependencies)
	{
		struct kmod_module *needed = kmod_module_get_module(item);

		if (pnr_equal(kmod_module_get_name(needed), "ib_core"))
			foreign = is_vendors(ctx, needed) && !is_vendors(ctx, module->handle);
		kmod_module_unref(needed);
	}
	kmod_module_unref_list(dependencies);
	return foreign;
}

int pnr_module_check_loadable(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	PNR_AUTO(module) struct module module = { 0 };

	if (pnr_equal(PNR_FIRST_LINE(PNR_PATH(ctx, "/proc/sys/kernel/modules_disabled")), "1"))
		return pnr_fail(err, EPERM, PNR_E_MODULE_UNLOADABLE, UNUSABLE,
				"it is not loaded, and kernel.modules_disabled is set",
				"have it loaded through /etc/modules-load.d, and reboot");
	if (!open_module(ctx, MODULE, &module))
		return pnr_fail_memory(err);
	if (needs_foreign_core(ctx, &module))
		return pnr_fail(err, ENOEXEC, PNR_E_MODULE_UNLOADABLE, UNUSABLE,
				"it is the kernel's own, and does not fit the vendor's ib_core",
				VENDOR_REMEDY);
	return 0;
}

static const char *load_remedy(int errnum)
{
	switch (errnum) {
	case EPERM:
		return "run as root, on a node where kernel.modules_disabled is 0";
	case EKEYREJECTED:
	case ENOKEY:
		return "Secure Boot refuses its signature: enrol the key with mokutil";
	case ENOENT:
	case EINVAL:
	case ENOEXEC:
		return "see 'dmesg'; if it names unknown symbols or versions, " VENDOR_REMEDY;
	default:
		return "see 'dmesg'";
	}
}

/* A task, since modprobe.d may attach commands of any length to the modules that this one needs. */
static int insert(void *data, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = data;
	PNR_AUTO(module) struct module module = { 0 };

	if (!open_module(ctx, MODULE, &module))
		return pnr_fail_memory(err);

	int r = kmod_module_probe_insert_module(module.handle, 0, NULL, NULL, NULL, NULL);

	if (r == 0)
		return 0;
	return pnr_fail(err, r < 0 ? -r : EIO, PNR_E_MODULE_UNLOADABLE, UNUSABLE,
			PNR_FMT("it does not load: %s", strerror(abs(r))), load_remedy(-r));
}

int pnr_module_load(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	if (pnr_module_is_loaded(ctx, MODULE) && !loaded_is_dummy(ctx))
		return 0;

	struct pnr_ctx copy = *ctx;
	int r = pnr_module_check(ctx, err);

	if (r < 0 || ctx->offline)
		return r;
	pnr_log(ctx, LOG_DEBUG, "loading " MODULE);
	r = pnr_task_run(insert, &copy, sizeof(copy), pnr_deadline_in(LOAD_TIMEOUT_MS), err);
	if (r == -ETIME)
		return pnr_fail(err, ETIME, PNR_E_MODULE_UNLOADABLE, UNUSABLE,
				"it is still loading after a minute", "see 'dmesg'");
	return r;
}
