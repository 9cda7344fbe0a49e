# statements.rb DRIVER PORT   See ../driver.h for what these programs read and print.
# The line "fork" makes a child that ends at once, closing whatever it still holds.

driver, port = ARGV
options = { host: '127.0.0.1', port: port, user: 'postgres', dbname: 'postgres' }

if driver == 'pg'
  require 'pg'
  connection = PG.connect(options)
  connection.set_notice_receiver { |notice| puts notice.error_field(PG::PG_DIAG_MESSAGE_PRIMARY) }
  trap('USR1') { Thread.new { connection.cancel } }
  run = ->(sql) { connection.exec_params(sql, []).values }
else
  require 'active_record'
  ActiveRecord::Base.establish_connection(adapter: 'postgresql', database: 'postgres', **options)
  run = ->(sql) { ActiveRecord::Base.connection.exec_query(sql).rows }
end

$stdout.sync = true
$stdin.each_line(chomp: true) do |line|
  if line == 'fork'
    Process.wait(fork { GC.start })
  else
    run.call(line).each { |row| puts row.first }
  end
  puts 'ok'
rescue StandardError => e
  warn e.inspect
  puts 'error'
end
