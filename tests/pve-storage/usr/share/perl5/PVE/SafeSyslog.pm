package PVE::SafeSyslog;

# The program's name in syslog, which is also its service in the cluster log.

use 5.036;

my $name = 'unknown';

sub initlog ($tag, @) {
    $name = $tag;
    return;
}

sub tag () {
    return $name;
}

1;
