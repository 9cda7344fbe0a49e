#include "live/outage/orders.h"

struct scene orders_begin(const char *setup)
{
    server_query(server_shared(),
                 text_of("CREATE TABLE o (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
                         "  who text, n int, at timestamptz DEFAULT now(),"
                         "  seen timestamp(3) DEFAULT clock_timestamp());"
                         "CREATE TABLE u (id serial, who text UNIQUE); CREATE SEQUENCE s; %s",
                         setup)
                     .text);
    return scene_after("TRANSACTIONS=replay", "BEGIN");
}
