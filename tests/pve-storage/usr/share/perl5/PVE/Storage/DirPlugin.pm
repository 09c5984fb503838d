package PVE::Storage::DirPlugin;

# The Directory plugin, as far as its schema, activation and status go.

use 5.036;

use parent qw(PVE::Storage::Plugin);

use Cwd qw(realpath);
use File::Path qw(make_path);

my %FOLDERS = (images => 'images', rootdir => 'private', iso => 'template/iso', backup => 'dump');

sub type (@) { return 'dir' }
sub plugindata (@) { return PVE::Storage::Plugin::release()->{dir_plugindata} }
sub options (@) { return PVE::Storage::Plugin::release()->{dir_options} }

sub properties (@) {
    return { map { $_ => {} } PVE::Storage::Plugin::release()->{dir_declares}->@* };
}

my sub lacks_mount ($scfg) {
    return 0 if !$scfg->{is_mountpoint};
    my $path = realpath($scfg->{is_mountpoint}) // return 1;
    return index(PVE::Cluster::read_file('/proc/mounts'), " $path ") < 0;
}

sub activate_storage ($, $id, $scfg, @) {
    die "unable to activate storage '$id' - directory is expected to be a mount point but is not "
        . "mounted: '$scfg->{is_mountpoint}'\n"
        if lacks_mount($scfg);
    my @folders = grep {defined} @FOLDERS{ keys(($scfg->{content} // {})->%*) };
    make_path(map {"$scfg->{path}/$_"} @folders) if $scfg->{'create-subdirs'} // 1;
    return 1;
}

# The real one asks the file system for its sizes. These show that it was asked.
sub status ($, $, $scfg, @) {
    return !lacks_mount($scfg) && -d $scfg->{path} ? (2, 1, 1, 1) : ();
}

# The real one runs qemu-img on the file, and gives size, format, use and parent in a list.
sub volume_size_info ($, $scfg, $, $name, @) {
    my $size = -s "$scfg->{path}/images/$name";
    return wantarray ? ($size, 'raw', $size, undef) : $size;
}

1;
