# Completion for pve-nfs-rdma, pve-nfs-rdma-fstab and pve-nfs-rdma-stanza. Commands and flags come
# from --help, and storage IDs from files, so that a hung share never blocks the shell.
# shellcheck shell=bash

_pve_nfs_rdma_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_pve_nfs_rdma_offer_paths() {
	compopt -o filenames 2>/dev/null
	_pve_nfs_rdma_offer "$1"
}

# The word that follows a flag on the line.
_pve_nfs_rdma_given() {
	[[ $COMP_LINE =~ [[:space:]]$1[=[:space:]]+([^[:space:]]+) ]] && echo "${BASH_REMATCH[1]}"
}

_pve_nfs_rdma_our_ids() {
	sed -n 's/^[^#]*[[:space:],]x-pve-nfs-rdma\.id=\([[:alnum:]._-]*\).*/\1/p' \
		"$(_pve_nfs_rdma_given --root)/etc/fstab" 2>/dev/null
}

# The cluster may have storages that this node does not use.
_pve_nfs_rdma_cluster_ids() {
	_pve_nfs_rdma_our_ids
	find "$(_pve_nfs_rdma_given --root)/etc/pve/pve-nfs-rdma" -name '*.json' -printf '%f\n' \
		2>/dev/null | sed -n 's/^\([[:alnum:]._-]*\)\.json$/\1/p'
}

_pve_nfs_rdma_all_ids() {
	sed -n 's/^[[:alpha:]]*:[[:space:]]*\([[:alnum:]._-]*\)[[:space:]]*$/\1/p' \
		"$(_pve_nfs_rdma_given --file || echo "$(_pve_nfs_rdma_given --root)/etc/pve/storage.cfg")" \
		2>/dev/null
}

_pve_nfs_rdma_value() {
	case $1 in
	FILE*) _pve_nfs_rdma_offer_paths -f ;;
	DIR*) _pve_nfs_rdma_offer_paths -d ;;
	*\|*) _pve_nfs_rdma_offer -W "${1//|/ }" ;;
	--output-format)
		_pve_nfs_rdma_offer -W "text json $(sed -n 's/^More output formats: //p' <<<"$help" |
			tr , ' ')"
		;;
	esac
}

# $1 is what the usage line has for the arguments.
_pve_nfs_rdma_argument() {
	local verbs='^[a-z|]+'

	if [[ $1 =~ $verbs ]] && ((COMP_CWORD == 2)); then
		_pve_nfs_rdma_offer -W "${BASH_REMATCH[0]//|/ }"
	elif [[ $1 == *TARGET* && $current == [./]* ]]; then
		_pve_nfs_rdma_offer_paths -d
	elif [[ $1 == *TARGET* || $1 == *STORAGE* || ($1 == *ID* && $program == *-stanza) ]]; then
		_pve_nfs_rdma_offer -W "$(_pve_nfs_rdma_all_ids)"
	elif [[ ${COMP_WORDS[1]} =~ ^(add|list|set)$ ]]; then
		_pve_nfs_rdma_offer -W "$(_pve_nfs_rdma_cluster_ids)"
	elif [[ $1 == *ID* ]]; then
		_pve_nfs_rdma_offer -W "$(_pve_nfs_rdma_our_ids)"
	fi
}

_pve_nfs_rdma() {
	local program=$1 current=$2 previous=$3 command=() help placeholder=

	COMPREPLY=()
	[[ $current == = ]] && current=
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ $program != *-fstab ]]; then
		if ((COMP_CWORD == 1)); then
			_pve_nfs_rdma_offer -W "--help --version $("$program" --help 2>/dev/null |
				sed -n 's/^  \([a-z][a-z-]*\).*/\1/p')"
			return
		fi
		command=("${COMP_WORDS[1]}")
	fi
	help=$("$program" "${command[@]}" --help 2>/dev/null)
	if [[ $previous =~ ^--[a-z-]+$ ]]; then
		placeholder=$(sed -n "s/^  \(-., \)\?$previous \([^ ]\+\).*/\2/p" <<<"$help")
	fi

	if [[ $previous == --output-format ]]; then
		_pve_nfs_rdma_value "$previous"
	elif [[ $placeholder ]]; then
		_pve_nfs_rdma_value "$placeholder"
	elif [[ $current == -* ]]; then
		_pve_nfs_rdma_offer -W "$(sed -n 's/^  \(-., \)\?\(--[a-z0-9-]*\).*/\2/p' <<<"$help")"
	else
		help=${help%%\[OPTION*}
		_pve_nfs_rdma_argument "${help#Usage: * "${command[0]:+${command[0]} }"}"
	fi
}

complete -F _pve_nfs_rdma pve-nfs-rdma pve-nfs-rdma-fstab pve-nfs-rdma-stanza
