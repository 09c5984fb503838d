#include "cmd/cli/suggest.h"

#include "base/array.h"
#include "base/text.h"

static const struct {
	const char *ours, *theirs;
} synonyms[] = {
	{ "add", "create,mount,new,set,edit,adopt" },
	{ "remove", "delete,del,rm,destroy,umount,unmount,uninstall" },
	{ "status", "list,ls,show,info" },
	{ "list", "ls,status" },
	{ "doctor", "check,diagnose,test,verify" },
	{ "scan", "nfsscan,discover,probe,showmount" },
	{ "enable", "install,on" },
	{ "disable", "remove,uninstall,off" },
	{ "install", "add,enable" },

	{ "all-nodes", "all,cluster,everywhere" },
	{ "dry-run", "n,check,noop,no-act,pretend,simulate,test" },
	{ "nconnect", "connections" },
	{ "nfs-version", "nfsvers,minorversion" },
	{ "options", "opts,mount-options" },
	{ "output-format", "format" },
	{ "path", "mountpoint,mount-point,target,dir,directory" },
	{ "server", "host,address,ip" },
	{ "this-node", "local" },
	{ "transport", "proto,protocol,rdma,tcp" },
	{ "type", "t" },
	{ "verbose", "debug" },
};

static bool is_synonym(const char *typed, const char *name)
{
	for (size_t i = 0; i < PNR_COUNT(synonyms); i++)
		if (pnr_equal(synonyms[i].ours, name) && pnr_list_has(synonyms[i].theirs, typed))
			return true;
	return false;
}

const char *cli_nearer(const char *typed, const char *best, const char *candidate)
{
	if (is_synonym(typed, best))
		return best;
	return is_synonym(typed, candidate) ? candidate : pnr_nearer(typed, best, candidate);
}
