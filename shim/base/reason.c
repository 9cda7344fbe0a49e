#include "base/reason.h"

#include <stddef.h>

static const struct {
    const char *name;
    const char *variable;
} reasons[] = {
#define X(constant, name, variable) [REASON_##constant] = {name, variable},
    REASONS(X)
#undef X
};

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

const char *reason_variable(enum reason reason)
{
    return reasons[reason].variable;
}
