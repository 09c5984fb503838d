BASH_COMPLETIONS = $(DESTDIR)$(DATADIR)/bash-completion/completions

.PHONY: install-completion
install: install-completion
install-completion:
	install -D -m 644 completion/pve-nfs-rdma.bash $(BASH_COMPLETIONS)/pve-nfs-rdma
	ln -sf pve-nfs-rdma $(BASH_COMPLETIONS)/pve-nfs-rdma-fstab
	ln -sf pve-nfs-rdma $(BASH_COMPLETIONS)/pve-nfs-rdma-stanza
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/zsh/vendor-completions completion/_pve-nfs-rdma
