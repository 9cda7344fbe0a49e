# loops.pl PORT   pg_async and select. See ../loops.c for what it reads and prints.
use strict;
use warnings;
use DBI;
use DBD::Pg qw(:async);
use List::Util qw(max);
use Time::HiRes qw(time);

my ($connection, $running, $deadline);

$| = 1;
while (1) {
    if ($running && $connection->pg_ready) {
        print $connection->pg_result ? "ok\n" : "error\n";
        ($running, $deadline) = ();
    }
    if ($deadline && time >= $deadline) {
        $connection->pg_cancel;
        ($connection, $running, $deadline) = ();
        print "timeout\n";
    }

    my $readers = '';
    vec($readers, $_, 1) = 1 for fileno STDIN, $running ? $connection->{pg_socket} : ();
    select $readers, undef, undef, $deadline && max(0, $deadline - time);
    next unless vec $readers, fileno STDIN, 1;

    my $line = <STDIN> // last;
    if ($line eq "ping\n") {
        print "pong\n";
    } elsif ($line eq "connect\n") {
        $connection = DBI->connect("dbi:Pg:host=127.0.0.1;port=$ARGV[0];dbname=postgres", 'postgres');
        print $connection ? "ok\n" : "error\n";
    } else {
        $deadline = time + 0.2 if $line =~ s/^hurry //;
        $running = $connection->do($line, { pg_async => PG_ASYNC });
        print "error\n" unless $running;
    }
}
