/* Gives a backend the prepared statements that it lacks, each under the settings that gave its text
 * a meaning, and with the types that it had. */
#pragma once

#include "engine/step.h"

enum prepare_outcome {
    PREPARE_GOES_ON, /* or has worked */
    PREPARE_FAILED,  /* the command's answer is the error */
    PREPARE_DIFFERS, /* it is no longer the statement that the program prepared */
};

/* Goes on with the statement in hand, or starts on the absent one, which may be NULL. A placeholder
 * will do for one that is only going to be deallocated. */
enum step_outcome prepare_continue(struct connection *connection, struct prepared *absent,
                                   bool is_placeholder);
enum prepare_outcome prepare_finish(struct connection *connection, struct command *command);
