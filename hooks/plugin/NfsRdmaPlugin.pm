package PVE::Storage::Custom::NfsRdmaPlugin;    ## no critic (RequireFilenameMatchesPackage)

# The storage type nfsrdma: a Directory storage on a share that pve-nfs-rdma mounts and watches.
# Every decision is made in C. A mistake in the schema stops every Proxmox program on the node.

use 5.036;

use parent qw(PVE::Storage::DirPlugin);

my $PROGRAM = '@LIBEXECDIR@/plugin';
my $GUARDS = '/var/lib/pve-nfs-rdma';
my $STATES = '/run/pve-nfs-rdma';
my $NEWEST_API = 17;
my $CURRENT_SECONDS = 20;    # as for every other reader of the keeper's state

# Schema

# Proxmox VE refuses a plugin that is newer than itself, and warns of one that is older.
sub api (@) {
    my $running = PVE::Storage::APIVER();
    return $running < $NEWEST_API ? $running : $NEWEST_API;
}

sub type (@) {
    return 'nfsrdma';
}

sub plugindata (@) {
    my @advanced = qw(nfsrdma-port nfsrdma-transport options preallocation snapshot-as-volume-chain
        bwlimit content-dirs create-subdirs format);
    return {
        PVE::Storage::DirPlugin->plugindata()->%*,
        meta => { 'display-name' => 'NFS over RDMA' },
        'advanced-properties' => { map { $_ => 1 } @advanced },
        'hidden-properties' => { map { $_ => 1 } qw(path shared) },
    };
}

# A name may be declared only once among all plugins, so nothing here is inherited or unprefixed.
sub properties (@) {
    return {
        'nfsrdma-nconnect' => {
            title => 'Connections',
            description => 'Connections to the server. Its other storages get the same number.',
            type => 'integer',
            minimum => 1,
            maximum => 16,
            optional => 1,
        },
        'nfsrdma-port' => {
            title => 'Port',
            description => 'The port of the server, if it is not 20049 for RDMA or 2049 for TCP.',
            type => 'integer',
            minimum => 1,
            maximum => 65_535,
            optional => 1,
        },
        'nfsrdma-spread' => {
            title => 'Use All Addresses',
            description => 'Spread the connections over the server and its standby addresses.',
            type => 'boolean',
            optional => 1,
        },
        'nfsrdma-standby' => {
            title => 'Standby Addresses',
            description => 'Up to three more IPv4 addresses of the server, joined by commas.',
            type => 'string',
            optional => 1,
        },
        'nfsrdma-transport' => {
            title => 'Transport',
            description => 'Only prefer-rdma falls back to TCP when RDMA fails.',
            type => 'string',
            enum => [qw(rdma prefer-rdma tcp)],
            default => 'rdma',
            optional => 1,
        },
        'nfsrdma-version' => {
            title => 'NFS Version',
            description => 'The version of NFS. Without one, the highest that answers is chosen.',
            type => 'string',
            enum => [qw(3 4.0 4.1 4.2)],
            optional => 1,
        },
    };
}

# The parent's differ from release to release. Without an export, the error lists the server's.
sub options (@) {
    my %inherited = PVE::Storage::DirPlugin->options()->%*;
    delete @inherited{qw(is_mountpoint create-base-path mkdir)};
    return {
        %inherited,
        server => { fixed => 1 },
        (map { $_ => { fixed => 1, optional => 1 } } qw(export path shared)),
        (map { $_ => { optional => 1 } } 'options', keys properties()->%*),
    };
}

# $create is also true whenever storage.cfg is parsed.
sub check_config ($class, $id, $config, $create = 0, @rest) {
    if ($create) {
        $config->{path} ||= "/mnt/pve/$id";
        $config->{shared} = 1;
    }
    return $class->SUPER::check_config($id, $config, $create, @rest);
}

# Hooks

my $OWN_COMMANDS = "'pve-nfs-rdma add --type nfsrdma' and 'set' do the same, and take every flag.\n";

my sub decode ($json) {
    require JSON::PP;
    my $object = eval { JSON::PP->new->utf8->decode($json) };
    return ref $object eq 'HASH' ? $object : undef;
}

my sub sentence (@parts) {
    return join(q{; }, grep { length } @parts) . "\n";
}

my sub explain ($error) {
    return sentence("$error->{what}: $error->{cause}", $error->{remedy});
}

# Proxmox VE would write the API's characters as Latin-1, which names another export or folder.
my sub turn_into_utf8 ($keys) {
    for my $value (values $keys->%*) {
        __SUB__->($value) if ref $value eq 'HASH';
        utf8::encode($value) if utf8::is_utf8($value);
    }
    return;
}

# No shell sees the word, and the program checks it again.
my sub untaint ($word) {
    utf8::downgrade($word);    # It may have been joined with characters, and exec would encode it.
    my ($checked) = $word =~ /\A([^\0]*)\z/xms or die "a setting holds a NUL byte\n";
    return $checked;
}

# Changes $keys where the stanza must differ from what was asked, with '' for those to leave out.
my sub run_hook ($class, $hook, $id, $keys, @deleted) {
    turn_into_utf8($keys);
    my @words = map { "$_=" . $class->encode_value(type(), $_, $keys->{$_}) }
        grep { $_ ne 'type' && defined $keys->{$_} } sort keys $keys->%*;

    local %ENV = (PATH => '/usr/sbin:/usr/bin:/sbin:/bin');
    open my $output, q{-|}, $PROGRAM, map { untaint($_) } $hook, $id, @words, map {"$_="} @deleted
        or die "cannot run $PROGRAM: $!\n";
    my $json = do { local $/ = undef; readline $output };
    close $output;

    my $result = decode($json) or die "$PROGRAM ended without an answer\n";
    # The remedies name the flags of our own commands, and this reader has used Proxmox VE's.
    die explain($result->{error}) . ($hook eq 'delete' ? q{} : $OWN_COMMANDS) if $result->{error};
    warn "warning: $_\n" for ($result->{warnings} // [])->@*;
    $keys->%* = ($keys->%*, ($result->{keys} // {})->%*);
    turn_into_utf8($keys);
    return;
}

sub on_add_hook ($class, $id, $scfg, @) {
    run_hook($class, 'add', $id, $scfg);
    return;
}

# Before API 13, which shows a plugin no deletions.
sub on_update_hook ($class, $id, $changes, @) {
    run_hook($class, 'update-in-part', $id, $changes);
    return;
}

sub on_update_hook_full ($class, $id, $, $changes, $deleted = undef, @) {
    run_hook($class, 'update', $id, $changes, ($deleted // [])->@*);
    return;
}

sub on_delete_hook ($class, $id, @) {
    run_hook($class, 'delete', $id, {});
    return;
}

# State. pvestatd asks every 10 s, and a wait here would turn the whole node grey.

my sub read_state ($id, $kind) {
    open my $file, '<', "$STATES/$id.$kind" or return {};
    my $age = abs(time - (stat $file)[9]);
    my $json = do { local $/ = undef; readline $file };
    close $file;
    return { (decode($json) // {})->%*, age => $age };
}

# Empty unless the keeper is at work and has a verdict.
my sub keeper_state ($id) {
    my $state = read_state($id, 'keeper');
    my $is_current = $state->{state} && !$state->{stopped} && $state->{age} <= $CURRENT_SECONDS;
    return $is_current && $state->{state} ne 'starting' ? $state : {};
}

# On a read-only root, the keeper withdraws the link by covering it with one that leads nowhere.
my sub is_guarded ($id) {
    my $target = readlink "$GUARDS/$id";
    return defined $target && index($target, "$STATES/") != 0;
}

my sub is_usable ($keeper) {
    return ($keeper->{state} // q{}) =~ /\A(?:ok|degraded)\z/xms;
}

my sub why_inactive ($id, $keeper) {
    return sentence("storage '$id' is $keeper->{state}: $keeper->{cause}", $keeper->{remedy})
        if $keeper->{state} && !is_usable($keeper);
    my $error = read_state($id, 'sync')->{error};
    return "storage '$id' could not be set up on this node: " . explain($error) if $error;
    return "storage '$id' is not mounted on this node yet; see 'pve-nfs-rdma list $id'\n";
}

# As a dir stanza of ours says it, for when the keeper cannot answer in the parent's place.
my sub as_directory ($id, $scfg) {
    return { $scfg->%*, is_mountpoint => "$GUARDS/$id", 'create-base-path' => 0 };
}

sub activate_storage ($class, $id, $scfg, @rest) {
    my $keeper = keeper_state($id);
    die why_inactive($id, $keeper) if !is_guarded($id);
    return 1
        if is_usable($keeper) && ($keeper->{folders_exist} || !($scfg->{'create-subdirs'} // 1));
    return $class->SUPER::activate_storage($id, as_directory($id, $scfg), @rest);
}

sub status ($class, $id, $scfg, @rest) {
    return (0, 0, 0, 0) if !is_guarded($id);
    my $keeper = keeper_state($id);
    return ($keeper->@{qw(size available used)}, 1) if is_usable($keeper) && $keeper->{size};
    return $class->SUPER::status($id, as_directory($id, $scfg), @rest);
}

# A starting VM asks this about its cloud-init disk even after the activation has failed.
sub volume_size_info ($class, $scfg, $id, @rest) {
    die why_inactive($id, keeper_state($id)) if !is_guarded($id);
    return $class->SUPER::volume_size_info($scfg, $id, @rest);
}

1;
