#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static struct log_target log_target;
static enum log_level log_level;

struct event {
    enum log_level level;
    const char *name;
    const struct log_field *fields;
    const struct log_field *more;
};

struct line {
    char *text;
    size_t size;
    size_t length;
    bool overflowed;
};

void log_configure(struct log_target target, enum log_level level)
{
    log_target = target;
    log_level = level;
}

/* Always leaves room for the newline. */
static void append_bytes(struct line *line, const char *bytes, size_t length)
{
    if (length >= line->size - line->length) {
        line->overflowed = true;
        return;
    }
    memcpy(line->text + line->length, bytes, length);
    line->length += length;
}

static void append(struct line *line, const char *text)
{
    append_bytes(line, text, strlen(text));
}

/* Not snprintf, which takes two kilobytes of the caller's stack. */
static void append_number(struct line *line, long long number)
{
    char digits[sizeof "-9223372036854775808"];
    char *start = digits + sizeof digits;
    long long rest = number;
    do {
        *--start = (char)('0' + llabs(rest % 10));
        rest /= 10;
    } while (rest);
    if (number < 0)
        *--start = '-';
    append_bytes(line, start, (size_t)(digits + sizeof digits - start));
}

static bool needs_quotes(const char *value, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)value[i];
        if (byte <= ' ' || byte >= 0x7f || strchr("\"\\=", byte))
            return true;
    }
    return length == 0;
}

static void append_escaped(struct line *line, char character)
{
    unsigned char byte = (unsigned char)character;
    static const char hex[] = "0123456789abcdef";
    if (byte == '"' || byte == '\\')
        append(line, (char[]){'\\', character, '\0'});
    else if (byte == '\n')
        append(line, "\\n");
    else if (byte < ' ' || byte == 0x7f)
        append(line, (char[]){'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 0xf], '\0'});
    else
        append_bytes(line, &character, 1);
}

static void append_value(struct line *line, const char *value)
{
    size_t length = strnlen(value, LOG_MAX_VALUE);
    bool cut = value[length] != '\0';
    while (length > 0 && ((unsigned char)value[length] & 0xc0) == 0x80)
        length--; /* not in the middle of a UTF-8 character */

    const char *quote = needs_quotes(value, length) ? "\"" : "";
    append(line, quote);
    for (size_t i = 0; i < length; i++)
        append_escaped(line, value[i]);
    append(line, cut ? "..." : "");
    append(line, quote);
}

static void append_field(struct line *line, struct log_field field)
{
    if (!field.text && !field.is_number)
        return;

    size_t start = line->length;
    line->overflowed = false;
    append(line, " ");
    append(line, field.key);
    append(line, "=");
    if (field.is_number)
        append_number(line, field.number);
    else
        append_value(line, field.text);
    if (line->overflowed)
        line->length = start;
}

static void append_fields(struct line *line, const struct log_field *fields)
{
    for (; fields && fields->key; fields++)
        append_field(line, *fields);
}

/* Whoever collects stderr or syslog adds these; in a file nobody would. */
static void append_time_and_pid(struct line *line)
{
    time_t now = time(NULL);
    struct tm parts;
    char stamp[sizeof "2000-01-01T00:00:00Z"];
    if (gmtime_r(&now, &parts) && strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", &parts))
        append_field(line, LOG_TEXT("time", stamp));
    append_field(line, LOG_NUMBER("pid", getpid()));
}

static void append_syslog_header(struct line *line, enum log_level level)
{
    /* Facility user, with severity warning, info or debug. */
    static const char *const priorities[] = {
        [LOG_LEVEL_WARN] = "<12>", [LOG_LEVEL_INFO] = "<14>", [LOG_LEVEL_DEBUG] = "<15>"};
    append(line, priorities[level]);
    append(line, "pgheal[");
    append_number(line, getpid());
    append(line, "]:");
}

static void format_line(struct line *line, enum log_sink sink, const struct event *event)
{
    line->length = 0;
    if (sink == LOG_SINK_SYSLOG)
        append_syslog_header(line, event->level);
    else
        append(line, "pgheal");
    append_field(line, LOG_TEXT("event", event->name));
    append_fields(line, event->fields);
    append_fields(line, event->more);
    if (sink == LOG_SINK_FILE)
        append_time_and_pid(line);
    line->text[line->length++] = '\n';
}

static void discard_signal(int number, const sigset_t *pending_before)
{
    if (sigismember(pending_before, number))
        return; /* ours merged into one that the program is owed */
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigtimedwait(&only, NULL, &(struct timespec){0});
}

/* A closed pipe or a file size limit would otherwise kill the program. */
static bool write_without_signals(int descriptor, const struct line *line)
{
    sigset_t blocked;
    sigset_t saved;
    sigset_t pending;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved);
    sigpending(&pending);

    ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, line->text, line->length));
    if (written < 0 && (errno == EPIPE || errno == EFBIG))
        discard_signal(errno == EPIPE ? SIGPIPE : SIGXFSZ, &pending);

    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return written >= 0;
}

static void write_to_stderr(const struct line *line)
{
    /* After a daemon closes stderr, number 2 goes to its next file or socket, perhaps libpq's.
     * Those are close-on-exec as a rule, and a real stderr is not. */
    if (fcntl(STDERR_FILENO, F_GETFD) == 0)
        write_without_signals(STDERR_FILENO, line);
}

/* Opened for each line: the program may close any descriptor, and the file may be rotated. */
static bool write_to_file(const struct line *line)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int file = open(log_target.path, flags, 0666);
    if (file < 0)
        return false;
    bool written = write_without_signals(file, line);
    close(file);
    return written;
}

/* Not syslog(3), whose name, facility and descriptor belong to the program. */
static bool write_to_syslog(const struct line *line)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, log_target.path,
           strnlen(log_target.path, sizeof address.sun_path - 1));
    int link = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link < 0)
        return false;
    ssize_t sent = sendto(link, line->text, line->length - 1, MSG_NOSIGNAL,
                          (const struct sockaddr *)&address, sizeof address);
    close(link);
    return sent >= 0;
}

static void deliver(struct line *line, const struct event *event)
{
    enum log_sink sink = log_target.sink;
    if (sink != LOG_SINK_STDERR) {
        format_line(line, sink, event);
        if (sink == LOG_SINK_FILE ? write_to_file(line) : write_to_syslog(line))
            return;
    }
    format_line(line, LOG_SINK_STDERR, event);
    write_to_stderr(line);
}

bool log_wants(enum log_level level)
{
    return level <= log_level && log_target.sink != LOG_SINK_OFF;
}

void log_field_lists(enum log_level level, const char *event, const struct log_field *fields,
                     const struct log_field *more)
{
    if (!log_wants(level))
        return;
    int saved_errno = errno;
    /* A whole line is too much for the caller's stack. Without memory, the first fields must do. */
    char spare[128];
    char *memory = malloc(LOG_MAX_LINE);
    struct line line = {.text = memory ? memory : spare,
                        .size = memory ? LOG_MAX_LINE : sizeof spare};
    deliver(&line, &(struct event){level, event, fields, more});
    free(memory);
    errno = saved_errno;
}

void log_fields(enum log_level level, const char *event, const struct log_field *fields)
{
    log_field_lists(level, event, fields, NULL);
}
