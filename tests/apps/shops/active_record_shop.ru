# frozen_string_literal: true

# The shop in ActiveRecord. As under Rails, each request takes a connection from the pool.
require 'active_record'
require 'rack'

ActiveRecord::Base.establish_connection(adapter: 'postgresql', database: ENV.fetch('PGDATABASE'))

class Customer < ActiveRecord::Base
  has_many :orders
end

class Order < ActiveRecord::Base
  has_many :lines
end

class Line < ActiveRecord::Base
end

def shop(query)
  customer = Customer.find(query['customer'])
  return customer.orders.order(id: :desc).limit(5).to_a.size if query['kind'] == 'read'

  Order.transaction do
    order = customer.orders.create!(token: query['token'])
    sleep 0.01
    2.times { order.lines.create!(token: order.token) }
    customer.increment!(:order_count)
    order.id
  end
end

run(lambda do |environment|
  [200, {}, ["ok #{shop(Rack::Request.new(environment).params)}"]]
rescue StandardError => e
  [500, {}, [e.inspect]]
ensure
  ActiveRecord::Base.clear_active_connections!
end)
