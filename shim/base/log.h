/* One logfmt line for each event, in one write. */
#pragma once

#include <stdbool.h>

enum log_level {
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
};

enum log_sink {
    LOG_SINK_STDERR,
    LOG_SINK_SYSLOG,
    LOG_SINK_FILE,
    LOG_SINK_OFF,
};

struct log_target {
    enum log_sink sink;
    const char *path; /* of the file, or of syslog's socket */
};

enum {
    LOG_MAX_VALUE = 512, /* a longer value is cut and ends in "..." */
    LOG_MAX_LINE = 4096, /* PIPE_BUF, so lines never mix; a field that does not fit is left out */
};

/* A field with neither text nor a number is left out. */
struct log_field {
    const char *key;
    const char *text;
    long long number;
    bool is_number;
};

#define LOG_TEXT(name, value) ((struct log_field){.key = (name), .text = (value)})
#define LOG_NUMBER(name, value)                                                                    \
    ((struct log_field){.key = (name), .number = (long long)(value), .is_number = true})

/* log_event(LOG_LEVEL_WARN, "healed", LOG_TEXT("host", host), LOG_NUMBER("attempts", 2)) */
#define log_event(level, event, ...)                                                               \
    log_fields(level, event, (const struct log_field[]){__VA_ARGS__, {0}})

/* Call before other threads log. The path must last. Until then, warnings go to stderr. */
void log_configure(struct log_target target, enum log_level level);

bool log_wants(enum log_level level);

/* fields ends with a NULL key. Keeps errno, and raises no signal. */
void log_fields(enum log_level level, const char *event, const struct log_field *fields);

/* The same with a second list, which may be NULL. */
void log_field_lists(enum log_level level, const char *event, const struct log_field *fields,
                     const struct log_field *more);
