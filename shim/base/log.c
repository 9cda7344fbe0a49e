#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static struct log_target log_target;
static enum log_level log_level;

struct line {
    size_t length;
    bool overflowed;
    char text[LOG_MAX_LINE];
};

void log_configure(struct log_target target, enum log_level level)
{
    log_target = target;
    log_level = level;
}

/* Always leaves room for the newline. */
static void append_bytes(struct line *line, const char *bytes, size_t length)
{
    if (length >= sizeof line->text - line->length) {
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
    char text[sizeof "\\u0000"] = {character};
    if (byte == '"' || byte == '\\' || byte == '\n')
        (void)snprintf(text, sizeof text, "\\%c", byte == '\n' ? 'n' : byte);
    else if (byte < ' ' || byte == 0x7f)
        (void)snprintf(text, sizeof text, "\\u%04x", byte);
    append(line, text);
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
    char digits[sizeof "-9223372036854775808"];
    if (field.is_number) {
        (void)snprintf(digits, sizeof digits, "%lld", field.number);
        field.text = digits;
    }
    if (!field.text)
        return;

    size_t start = line->length;
    line->overflowed = false;
    append(line, " ");
    append(line, field.key);
    append(line, "=");
    append_value(line, field.text);
    if (line->overflowed)
        line->length = start;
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
    static const int priorities[] = {
        [LOG_LEVEL_WARN] = 12, [LOG_LEVEL_INFO] = 14, [LOG_LEVEL_DEBUG] = 15};
    char header[sizeof "<12>pgheal[-2147483648]:"];
    (void)snprintf(header, sizeof header, "<%d>pgheal[%d]:", priorities[level], (int)getpid());
    append(line, header);
}

static void format_line(struct line *line, enum log_sink sink, enum log_level level,
                        const char *event, const struct log_field *fields)
{
    line->length = 0;
    if (sink == LOG_SINK_SYSLOG)
        append_syslog_header(line, level);
    else
        append(line, "pgheal");
    append_field(line, LOG_TEXT("event", event));
    for (; fields->key; fields++)
        append_field(line, *fields);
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
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", log_target.path);
    int link = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link < 0)
        return false;
    ssize_t sent = sendto(link, line->text, line->length - 1, MSG_NOSIGNAL,
                          (const struct sockaddr *)&address, sizeof address);
    close(link);
    return sent >= 0;
}

void log_fields(enum log_level level, const char *event, const struct log_field *fields)
{
    enum log_sink sink = log_target.sink;
    if (level > log_level || sink == LOG_SINK_OFF)
        return;

    int saved_errno = errno;
    struct line line;
    bool delivered = false;
    if (sink != LOG_SINK_STDERR) {
        format_line(&line, sink, level, event, fields);
        delivered = sink == LOG_SINK_FILE ? write_to_file(&line) : write_to_syslog(&line);
    }
    if (!delivered) {
        format_line(&line, LOG_SINK_STDERR, level, event, fields);
        write_to_stderr(&line);
    }
    errno = saved_errno;
}
