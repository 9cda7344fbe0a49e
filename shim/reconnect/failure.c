#include "reconnect/failure.h"

#include <stddef.h>
#include <string.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* What follows the severity, in every language. */
#define SEVERITY_END ":  "

enum {
    SEVERITY_END_LENGTH = 3,
    CODE_LENGTH = 5,
};

struct clue {
    const char *text;
    enum failure failure;
};

/* By the beginning of the SQLSTATE. Any other is a refusal: a login trigger can raise what it
 * likes. Poolers give one code to all their errors, so there the words decide. */
static const struct clue codes[] = {
    {"57P04", FAILURE_REFUSED},  {"57", FAILURE_NOT_NOW},     {"40", FAILURE_NOT_NOW},
    {"55P03", FAILURE_NOT_NOW},  {"53", FAILURE_FULL},        {"08", FAILURE_UNEXPLAINED},
    {"58", FAILURE_UNEXPLAINED}, {"XX", FAILURE_UNEXPLAINED}, {"", FAILURE_REFUSED},
};

/* Of poolers, which speak only English, and of a server that does. The first match counts. */
static const struct clue server_phrases[] = {
    {"the database system is", FAILURE_NOT_NOW},
    {"shutting down", FAILURE_NOT_NOW},
    {"oo many c", FAILURE_FULL},
    {"connection slots", FAILURE_FULL},
    {"no more connections", FAILURE_FULL},
    {"connections exceeded", FAILURE_FULL},
    {"authentication failed", FAILURE_REFUSED},
    {"failed to authenticate", FAILURE_REFUSED},
    {"pg_hba.conf", FAILURE_REFUSED},
    {"does not exist", FAILURE_REFUSED},
    {"not permitted", FAILURE_REFUSED},
    {"permission denied", FAILURE_REFUSED},
    {"login rejected", FAILURE_REFUSED},
    {"no such user", FAILURE_REFUSED},
    {"no such database", FAILURE_REFUSED},
    {"No pool configured", FAILURE_REFUSED},
    {"user not found", FAILURE_REFUSED},
    {"not allowed", FAILURE_REFUSED},
    {"unsupported startup parameter", FAILURE_REFUSED},
    {"SSL required", FAILURE_REFUSED},
    {"", FAILURE_UNEXPLAINED},
};

/* In another language these pass for no answer, and are waited out. Each has a space or a
 * bracket, so that no host's name can match. */
static const struct clue libpq_phrases[] = {
    {"SSL was required", FAILURE_NO_TLS},
    {" certificate", FAILURE_DISTRUST},
    {"private key", FAILURE_DISTRUST},
    {"invalid integer", FAILURE_DISTRUST},
    {"must be an integer", FAILURE_DISTRUST},
    {"setsockopt(", FAILURE_DISTRUST},
    {"Too many open files", FAILURE_DISTRUST},
    {"No file descriptors", FAILURE_DISTRUST}, /* musl's words for it */
    {" require", FAILURE_DISTRUST},
    {"", FAILURE_NO_ANSWER},
};

struct line {
    const char *start;
    const char *end; /* at the newline, or at the end of the message */
};

static struct line line_at(const char *start)
{
    return (struct line){start, start + strcspn(start, "\n")};
}

static struct line line_after(struct line line)
{
    return line_at(line.end + (*line.end != '\0'));
}

static const char *find(struct line line, const char *text)
{
    return memmem(line.start, (size_t)(line.end - line.start), text, strlen(text));
}

static enum failure by_phrase(const struct clue *clues, struct line line)
{
    while (!find(line, clues->text))
        clues++;
    return clues->failure;
}

/* The SQLSTATE in a line such as "FATAL:  28P01: password ...", or NULL. */
static const char *code_in(struct line line)
{
    const char *code = find(line, SEVERITY_END);
    if (!code)
        return NULL;
    code += SEVERITY_END_LENGTH;
    return strspn(code, DIGITS CAPITALS) == CODE_LENGTH && strchr(":\n", code[CODE_LENGTH]) ? code
                                                                                            : NULL;
}

/* Such as "LOCATION:  auth_failed, auth.c:329", which ends a server's verbose error. */
static bool is_location(struct line line)
{
    const char *colon = memrchr(line.start, ':', (size_t)(line.end - line.start));
    if (!colon || colon + 1 == line.end || colon + 1 + strspn(colon + 1, DIGITS) != line.end)
        return false;
    const char *dot = memrchr(line.start, '.', (size_t)(colon - line.start));
    return dot && dot[1] >= 'a' && dot[1] <= 'z' && colon - dot <= 4 && !code_in(line);
}

/* Such as "DETAIL:  ...". The line of another try has more before its severity, or a code after. */
static bool is_field(struct line line)
{
    const char *end = find(line, SEVERITY_END);
    return end && !memchr(line.start, ':', (size_t)(end - line.start)) && !code_in(line) &&
           strncmp(line.start, "FATAL", strlen("FATAL")) != 0;
}

/* The last line of the error that begins on this one. */
static struct line end_of_error(struct line first)
{
    for (struct line line = line_after(first); *line.start && !code_in(line);
         line = line_after(line))
        if (is_location(line))
            return line;
    while (is_field(line_after(first)))
        first = line_after(first);
    return first;
}

static enum failure by_code(struct line line)
{
    const struct clue *clue = codes;
    while (strncmp(code_in(line), clue->text, strlen(clue->text)) != 0)
        clue++;
    if (clue->failure != FAILURE_UNEXPLAINED)
        return clue->failure;
    enum failure failure = by_phrase(server_phrases, line);
    return failure == FAILURE_UNEXPLAINED ? FAILURE_NO_ANSWER : failure;
}

static bool is_word_part(char character)
{
    return character && strchr(DIGITS CAPITALS "abcdefghijklmnopqrstuvwxyz_", character);
}

static bool mentions(const char *text, const char *word)
{
    for (const char *at = text; *word && (at = strstr(at, word)); at++)
        if ((at == text || !is_word_part(at[-1])) && !is_word_part(at[strlen(word)]))
            return true;
    return false;
}

static enum failure by_words(struct line line, const char *const *login_names)
{
    line.start = find(line, SEVERITY_END);
    enum failure failure = by_phrase(server_phrases, line);
    /* A wrong password must not be sent again just to learn the SQLSTATE. */
    for (; failure == FAILURE_UNEXPLAINED && *login_names; login_names++)
        if (mentions(line.start, *login_names))
            return FAILURE_REFUSED;
    return failure;
}

/* Whether both errors begin alike, which libpq's own words for the host do. */
static bool is_same_host(struct line one, struct line other)
{
    ptrdiff_t length = find(one, SEVERITY_END) - one.start;
    return length == find(other, SEVERITY_END) - other.start &&
           memcmp(one.start, other.start, (size_t)length) == 0;
}

/* Under sslmode=prefer libpq tries again in clear text, whatever the first error was. pg_hba.conf
 * may then refuse that try, which says nothing about the first. */
static bool is_second_try_only(struct line line, struct line earlier)
{
    const char *code = code_in(line);
    return earlier.start && is_same_host(line, earlier) &&
           (code ? strncmp(code, "28000", CODE_LENGTH) == 0 : find(line, "pg_hba.conf") != NULL);
}

enum failure failure_in(const char *message, const char *const *login_names)
{
    enum failure failure = FAILURE_NO_ANSWER;
    struct line earlier = {0};
    for (struct line line = line_at(message); *line.start; line = line_after(line)) {
        if (*line.start == '\t')
            continue; /* a hint of libpq's */
        if (!find(line, SEVERITY_END)) {
            /* It may also be the rest of a server's error, which only the verbose form shows. */
            bool is_unsure = failure == FAILURE_UNEXPLAINED;
            failure = is_unsure ? failure : by_phrase(libpq_phrases, line);
            earlier.start = NULL;
            continue;
        }
        bool is_transient = failure == FAILURE_NOT_NOW || failure == FAILURE_FULL;
        if (!is_transient || !is_second_try_only(line, earlier))
            failure = code_in(line) ? by_code(line) : by_words(line, login_names);
        if (failure == FAILURE_REFUSED && (find(line, ":  28P01") || find(line, "password")))
            break;
        earlier = line;
        line = end_of_error(line);
    }
    return failure;
}

enum failure failure_of(const struct libpq *pq, const PGconn *conn)
{
    if (pq->PQconnectionNeedsPassword(conn))
        return FAILURE_REFUSED;
    const char *names[] = {pq->PQconnectionUsedPassword(conn) ? pq->PQuser(conn) : NULL,
                           pq->PQdb(conn), NULL};
    enum failure failure = failure_in(pq->PQerrorMessage(conn), names);
    /* The login was complete, so libpq itself has turned the server down. */
    return failure == FAILURE_NO_ANSWER && pq->PQparameterStatus(conn, "server_version") &&
                   pq->PQsocket(conn) >= 0
               ? FAILURE_WRONG_KIND
               : failure;
}

bool failure_concerns_host(const struct libpq *pq, const PGconn *conn)
{
    return *pq->PQhostaddr(conn) || mentions(pq->PQerrorMessage(conn), pq->PQhost(conn));
}

bool failure_met_every_host(const struct libpq *pq, const PGconn *conn)
{
    const char *message = pq->PQerrorMessage(conn);
    return !strstr(message, "\n\t") && !strstr(message, SEVERITY_END) &&
           !strstr(message, "timeout expired") && !strstr(message, "could not translate");
}

static void erase(char *message, const char *from, const char *to)
{
    memmove(message + (from - message), to, strlen(to) + 1);
}

void failure_make_plain(char *message)
{
    for (struct line line = line_at(message); *line.start; line = line_after(line)) {
        const char *code = code_in(line);
        if (!code || code[CODE_LENGTH] != ':' || code[CODE_LENGTH + 1] != ' ')
            continue;
        struct line last = end_of_error(line);
        if (is_location(last))
            erase(message, last.start, line_after(last).start);
        erase(message, code, code + CODE_LENGTH + 2);
        line = line_at(line.start);
    }
}
