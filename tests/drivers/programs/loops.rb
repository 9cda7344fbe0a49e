# loops.rb PORT   A thread for each line. See ../loops.c for what it reads and prints.
require 'pg'
require 'timeout'

connection = nil
obey = lambda do |line|
  case line
  when 'ping'
    sleep 0.001
    return 'pong'
  when 'connect'
    connection.close if connection && !connection.finished?
    connection = PG.connect(host: '127.0.0.1', port: ARGV[0], user: 'postgres', dbname: 'postgres')
  when /\Ahurry /
    Timeout.timeout(0.2) { connection.exec(line.delete_prefix('hurry ')) }
  else
    connection.exec(line)
  end
  'ok'
rescue Timeout::Error
  connection.close
  'timeout'
rescue StandardError => e
  warn e.full_message
  'error'
end

$stdout.sync = true
$stdin.each_line(chomp: true) { |line| Thread.new { puts obey.call(line) } }
