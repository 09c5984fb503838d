package PVE::Cluster;

# The cluster's directory, its locks, and its log.

use 5.036;

my $WAIT_SECONDS = 10;

sub directory () {
    return (($ENV{STAND_IN_ETC_PVE} // '/etc/pve') =~ /(.*)/xms)[0];
}

sub read_file ($path) {
    open my $file, '<', $path or return q{};
    my $text = do { local $/ = undef; readline $file };
    close $file;
    return $text;
}

sub write_file ($path, $text, $mode = '>') {
    open my $file, $mode, $path or die "cannot write $path: $!\n";
    print {$file} $text;
    close $file or die "cannot write $path: $!\n";
    return;
}

sub with_lock ($name, $work) {
    my $lock = directory() . "/priv/lock/$name";
    my $deadline = time + $WAIT_SECONDS;
    mkdir directory() . '/priv/lock';
    while (!mkdir $lock) {
        die "cfs-lock '$name' error: got lock request timeout\n" if time > $deadline;
        sleep 1;
    }
    my $has_worked = eval { $work->(); 1 };
    my $error = $@;
    rmdir $lock;
    die $error if !$has_worked;
    return;
}

sub log_msg (@fields) {
    return write_file('/var/log/cluster', join(q{|}, @fields) . "\n", '>>');
}

1;
