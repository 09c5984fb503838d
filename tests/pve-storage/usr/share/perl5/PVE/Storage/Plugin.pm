package PVE::Storage::Plugin;

# The base of every plugin, and the list of them.

use 5.036;

use JSON::PP;
use PVE::Cluster;

my ($recorded) = grep {-e} map {"$_/PVE/parent.json"} @INC;
my $RELEASE = decode_json(PVE::Cluster::read_file($recorded));
my %declared = map { $_ => {} } $RELEASE->{property_names_taken}->@*;
my %classes;

sub release () {
    return $RELEASE;
}

sub register ($class) {
    $classes{ $class->type() } = $class;
    return;
}

# Proxmox VE dies of these mistakes, and does not merely skip the plugin.
sub init (@) {
    my @custom = grep {/::Custom::/xms} values %classes;
    for my $properties (map { $_->properties() } @custom) {
        for my $name (keys $properties->%*) {
            die "duplicate property '$name'\n" if $declared{$name};
            $declared{$name} = $properties->{$name};
        }
    }
    for my $name (map { keys $_->options()->%* } @custom) {
        die "undefined property '$name'\n" if !$declared{$name};
    }
    return;
}

sub find ($, $type) {
    return $classes{$type};
}

sub lookup ($class, $type) {
    return $class->find($type) // die "unknown section type '$type'\n";
}

sub check_config ($class, $, $config, $create, @) {
    my $options = $class->options();
    my %checked = (type => $class->type());
    for my $key (grep { $_ ne 'type' } keys $config->%*) {
        die "unexpected property '$key'\n" if !$options->{$key};
        die "can't change value of fixed parameter '$key'\n" if !$create && $options->{$key}{fixed};
        $checked{$key} = $key =~ /\A(?:content|nodes)\z/xms
            ? { map { $_ => 1 } split /,/xms, $config->{$key} }
            : $config->{$key};
    }
    for my $key (grep { $create && !$options->{$_}{optional} } keys $options->%*) {
        die "missing value for required option '$key'\n" if !defined $checked{$key};
    }
    return \%checked;
}

sub encode_value ($, $, $, $value) {
    return ref $value ? join(q{,}, sort keys $value->%*) : $value;
}

sub on_add_hook (@) { return }
sub on_update_hook (@) { return }
sub on_update_hook_full (@) { return }
sub on_delete_hook (@) { return }
sub check_connection (@) { return 1 }

1;
