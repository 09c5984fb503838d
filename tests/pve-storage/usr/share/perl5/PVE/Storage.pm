package PVE::Storage;

# Loads the custom plugins, and reads and writes storage.cfg.

use 5.036;

use PVE::Cluster;
use PVE::Storage::DirPlugin;

my $RELEASE = PVE::Storage::Plugin::release();

sub APIVER () {
    return $RELEASE->{apiver};
}

my sub load ($file, $class) {
    require $file;
    my ($api, $newest, $oldest) = ($class->api(), APIVER(), APIVER() - $RELEASE->{apiage});
    die "implements an API version newer than current ($api > $newest)\n" if $api > $newest;
    die "API version too old, please update the plugin ($api < $oldest)\n" if $api < $oldest;
    $class->register();
    warn qq{Plugin "$class" is implementing an older storage API, an upgrade is recommended\n}
        if $api < $newest;
    return 1;
}

PVE::Storage::DirPlugin->register();
for my $path (map { glob "$_/PVE/Storage/Custom/*.pm" } @INC) {
    my ($file, $name) = $path =~ m{(PVE/Storage/Custom/(\w+)[.]pm)\z}xms;
    my $class = "PVE::Storage::Custom::$name";
    eval { load($file, $class) } or warn qq{Error loading storage plugin "$class": $@};
}
PVE::Storage::Plugin->init();

sub config_path () {
    return PVE::Cluster::directory() . '/storage.cfg';
}

# A list of [ID, stanza]. One of an unknown type is left out, and so is lost at the next write.
sub config () {
    my @storages;
    for my $section (split /\n\n+/xms, PVE::Cluster::read_file(config_path())) {
        my ($type, $id) = $section =~ /\A(\w+):[ ](\S+)/xms or next;
        my %keys = (type => $type, $section =~ /^\t(\S+)[ ]?([^\n]*)/gxms);
        $keys{disable} = 1 if exists $keys{disable};
        my $class = PVE::Storage::Plugin->find($type);
        if (!$class) {
            warn "file storage.cfg (skip section '$id'): unsupported type '$type'\n";
            next;
        }
        my $scfg = $class->check_config($id, \%keys, 1, 1);
        $scfg->{content} //= $class->plugindata()->{content}[1];
        push @storages, [$id, $scfg];
    }
    return @storages;
}

my sub format_stanza ($id, $scfg) {
    my $class = PVE::Storage::Plugin->lookup($scfg->{type});
    my $options = $class->options();
    my $text = "$scfg->{type}: $id\n" . ($scfg->{disable} ? "\tdisable\n" : q{});
    for my $key (sort { !!$options->{$a}{optional} <=> !!$options->{$b}{optional} || $a cmp $b }
        grep { $_ ne 'type' && $_ ne 'disable' } keys $scfg->%*)
    {
        my $value = $class->encode_value($scfg->{type}, $key, $scfg->{$key});
        die "property '$key' contains a line feed\n" if $value =~ /\n/xms;
        $text .= "\t$key $value\n" if $value ne q{};
    }
    return "$text\n";
}

sub write_config (@storages) {
    my $path = config_path();
    PVE::Cluster::write_file("$path.tmp", join q{}, map { format_stanza($_->@*) } @storages);
    rename "$path.tmp", $path or die "cannot write $path: $!\n";
    return;
}

1;
