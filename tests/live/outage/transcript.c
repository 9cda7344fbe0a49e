#include "live/outage/transcript.h"

#include <stdio.h>

enum protocol {
    SIMPLE,
    EXTENDED,
    PREPARED,
};

struct take {
    FILE *file;
    struct server *server;
    struct client *client;
    enum weather weather;
};

static void write_result(FILE *file, PGresult *result)
{
    fprintf(file, "%s, tag %s, count %s\n%s", PQresStatus(PQresultStatus(result)),
            PQcmdStatus(result), PQcmdTuples(result), PQresultErrorMessage(result));
    for (const char *field = "SCMDHPpqWstcn"; *field; field++)
        if (PQresultErrorField(result, *field))
            fprintf(file, "%c: %s\n", *field, PQresultErrorField(result, *field));
    for (int column = 0; column < PQnfields(result); column++) {
        fprintf(file, "%s of type %u:", PQfname(result, column), PQftype(result, column));
        for (int row = 0; row < PQntuples(result); row++)
            fprintf(file, " %s", PQgetvalue(result, row, column));
        fputc('\n', file);
    }
}

/* Frees the result, and says whether a COPY is to be followed by more. */
static bool take_result(struct take take, PGresult *result)
{
    PGconn *conn = take.client->conn;
    if (!result)
        FAIL("no result: %s", PQerrorMessage(conn));
    ExecStatusType status = PQresultStatus(result);
    write_result(take.file, result);
    PQclear(result);
    if (status == PGRES_COPY_IN)
        REQUIRE(PQputCopyData(conn, "55\n", 3) == 1 && PQputCopyEnd(conn, NULL) == 1);
    for (char *line; status == PGRES_COPY_OUT && PQgetCopyData(conn, &line, 0) > 0; PQfreemem(line))
        fputs(line, take.file);
    return status == PGRES_COPY_IN || status == PGRES_COPY_OUT;
}

static void take_rest(struct take take, bool has_more)
{
    PGconn *conn = take.client->conn;
    for (PGresult *result; has_more && (result = client_next_result(take.client));)
        take_result(take, result);
    fprintf(take.file, "status %d, transaction %d, application %s\nmessage: %s\nnotices: %s\n",
            PQstatus(conn), PQtransactionStatus(conn), PQparameterStatus(conn, "application_name"),
            PQerrorMessage(conn), take.client->notices.text);
    take.client->notices.text[0] = '\0';
    for (PGnotify *notification; (notification = PQnotifies(conn)); PQfreemem(notification))
        fprintf(take.file, "notified: %s\n", notification->extra);
}

static void take_sent(struct take take, int sent)
{
    if (!sent)
        FAIL("not sent: %s", PQerrorMessage(take.client->conn));
    take_rest(take, true);
}

#define TAKE(blocking, async, ...)                                                                 \
    (take.client->face == ASYNC                                                                    \
         ? take_sent(take, async(take.client->conn, __VA_ARGS__))                                  \
         : take_rest(take, take_result(take, blocking(take.client->conn, __VA_ARGS__))))

static void take_statement(struct take take, enum protocol protocol, const char *sql)
{
    fprintf(take.file, "\n> %s (protocol %d)\n", sql, protocol);
    if (protocol == PREPARED)
        TAKE(PQprepare, PQsendPrepare, "", sql, 0, NULL);
    if (take.weather == STORMY)
        server_terminate(take.server);
    if (protocol == SIMPLE)
        TAKE(PQexec, PQsendQuery, sql);
    else if (protocol == EXTENDED)
        TAKE(PQexecParams, PQsendQueryParams, sql, 0, NULL, NULL, NULL, NULL, 0);
    else
        TAKE(PQexecPrepared, PQsendQueryPrepared, "", 0, NULL, NULL, NULL, 0);
}

static void take_script(struct take take, const struct script *script)
{
    struct observer observer = observer_open(take.server);
    for (enum protocol protocol = SIMPLE; protocol <= PREPARED; protocol++) {
        observer_query(observer, text_of("DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
                                         "CREATE TABLE t (v int); %s",
                                         script->setup)
                                     .text);
        take.client = client_connect("%s", take.server->conninfo);
        for (const char *const *sql = script->statements; *sql; sql++) {
            take_statement(take, protocol, *sql);
            fprintf(take.file, "others see: %s\n",
                    observer_query(observer, "SELECT v FROM t ORDER BY v").text);
        }
        client_finish(take.client);
    }
}

struct session {
    const struct script *script;
    struct server *server;
    enum weather weather;
    struct text path;
};

/* Returns the path, since a transcript is too long for a story. */
static struct text write_transcript(const void *argument)
{
    const struct session *session = argument;
    FILE *file = fopen(session->path.text, "we");
    REQUIRE(file);
    take_script((struct take){file, session->server, .weather = session->weather}, session->script);
    REQUIRE(fclose(file) == 0);
    return session->path;
}

void assert_same_as_unprotected(const struct script *script, const char *policy,
                                enum weather weather)
{
    set_policy(text_of("LOG_LEVEL=info %s", policy).text);
    struct server *server = server_shared();
    struct text without = story_unprotected(
        write_transcript, &(struct session){script, server, CALM, scratch_path("without")});
    struct text with = story_in_child(
        write_transcript, &(struct session){script, server, weather, scratch_path("with")});
    process_run((struct command){
        .arguments = ARGUMENTS("diff", "-U1", "--show-function-line=^>", without.text, with.text)});
    assert_int_not_equal(log_count("event=protected"), 0);
    assert_int_equal(log_count("event=healed") > 0, weather == STORMY);
}
