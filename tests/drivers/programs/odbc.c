/* odbc PORT   See ../driver.h for what these programs read and print. */
#include <sql.h>
#include <sqlext.h>
#include <stdbool.h>
#include <stdio.h>

static void report(SQLSMALLINT type, SQLHANDLE handle)
{
    SQLCHAR state[6];
    SQLCHAR message[512];

    if (SQL_SUCCEEDED(SQLGetDiagRec(type, handle, 1, state, NULL, message, sizeof message, NULL)))
        fprintf(stderr, "%s %s\n", state, message);
}

static bool run(SQLHDBC connection, SQLCHAR *sql)
{
    SQLHSTMT statement;
    char value[256];

    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement)))
        return false;
    bool succeeded = SQL_SUCCEEDED(SQLExecDirect(statement, sql, SQL_NTS));
    if (!succeeded)
        report(SQL_HANDLE_STMT, statement);
    while (succeeded && SQL_SUCCEEDED(SQLFetch(statement)) &&
           SQL_SUCCEEDED(SQLGetData(statement, 1, SQL_C_CHAR, value, sizeof value, NULL)))
        puts(value);
    SQLFreeHandle(SQL_HANDLE_STMT, statement);
    return succeeded;
}

int main(int argc, char **argv)
{
    SQLHENV environment;
    SQLHDBC connection;
    char line[512];

    if (argc != 2)
        return 2;
    snprintf(line, sizeof line,
             "Driver={PostgreSQL Unicode};Server=127.0.0.1;Port=%s;Database=postgres;Uid=postgres",
             argv[1]);
    SQLAllocHandle(SQL_HANDLE_ENV, SQL_NULL_HANDLE, &environment);
    SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    SQLAllocHandle(SQL_HANDLE_DBC, environment, &connection);
    if (!SQL_SUCCEEDED(SQLDriverConnect(connection, NULL, (SQLCHAR *)line, SQL_NTS, NULL, 0, NULL,
                                        SQL_DRIVER_NOPROMPT))) {
        report(SQL_HANDLE_DBC, connection);
        return 1;
    }

    while (fgets(line, sizeof line, stdin)) {
        puts(run(connection, (SQLCHAR *)line) ? "ok" : "error");
        fflush(stdout);
    }
    SQLDisconnect(connection);
    SQLFreeHandle(SQL_HANDLE_DBC, connection);
    SQLFreeHandle(SQL_HANDLE_ENV, environment);
    return 0;
}
