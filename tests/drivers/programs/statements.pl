# statements.pl PORT   See ../driver.h for what these programs read and print.
use strict;
use warnings;
use DBI;

my $connection = DBI->connect("dbi:Pg:host=127.0.0.1;port=$ARGV[0];dbname=postgres",
    'postgres', '', { RaiseError => 1 });

$| = 1;
while (my $sql = <STDIN>) {
    my $succeeded = eval {
        my $statement = $connection->prepare($sql);
        $statement->execute;
        print map { "$_->[0]\n" } @{ $statement->fetchall_arrayref } if $statement->{NUM_OF_FIELDS};
        1;
    };
    print $succeeded ? "ok\n" : "error\n";
}
