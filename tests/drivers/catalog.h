/* The drivers that go through every kind of loss. docs/clients.md has a row for each. */
#pragma once

#include "drivers/driver.h"

#define PROGRAMS "tests/drivers/programs/"
#define PYTHON(name) "/usr/bin/python3 " PROGRAMS "statements.py " name " $1"
#define PYTHON_C(name) "\"$PSYCOPG_C_PYTHON\" " PROGRAMS "statements.py " name " $1"
#define PHP(name) "php " PROGRAMS "statements.php " name " $1"
#define RUBY(name) "ruby " PROGRAMS "statements.rb " name " $1"

static const struct driver drivers[] = {
    {"psql", "psql -XAtq -h 127.0.0.1 -U postgres -p $1", .exits_on_loss = true,
     .suffix = ";\n\\if :ERROR\n\\echo error\n\\else\n\\echo ok\n\\endif"},
    {"psycopg2", PYTHON("psycopg2"), .uses_transactions = true},
    {"psycopg2_epoll", PYTHON("psycopg2_epoll"), .uses_transactions = false},
    {"psycopg", PYTHON("psycopg"), .uses_transactions = false},
    {"psycopg_asyncio", PYTHON("psycopg_asyncio"), .uses_transactions = true},
    {"psycopg_c", PYTHON_C("psycopg_c"), .needs = "PSYCOPG_C_PYTHON"},
    {"psycopg_c_asyncio", PYTHON_C("psycopg_c_asyncio"), .needs = "PSYCOPG_C_PYTHON",
     .uses_transactions = true},
    {"django", PYTHON("django"), .uses_transactions = false},
    {"sqlalchemy", PYTHON("sqlalchemy"), .uses_transactions = true},
    {"php_pgsql", PHP("pgsql"), .keeps_its_handle = true},
    {"php_pdo", PHP("pdo"), .keeps_its_handle = true},
    {"php_pdo_persistent", PHP("pdo_persistent"), .keeps_its_handle = true},
    {"ruby_pg", RUBY("pg"), .uses_transactions = false},
    {"active_record", RUBY("active_record"), .uses_transactions = false},
    {"dbd_pg", "/usr/bin/perl " PROGRAMS "statements.pl $1", .keeps_its_handle = true},
    {"libpqxx", "\"$DRIVER_PROGRAMS/pqxx\" $1", .uses_transactions = true},
    {"psqlodbc", "\"$DRIVER_PROGRAMS/odbc\" $1", .uses_transactions = false},
};
