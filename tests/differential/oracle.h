/* Decides whether what a program saw under pgheal, and left on the server, is right. */
#pragma once

#include "differential/transcript.h"

enum finding {
    FINDING_NONE,
    FINDING_HEALTHY_RUN_DIFFERS,
    FINDING_FAULTY_RUN_DIFFERS,  /* although the program was told of no loss */
    FINDING_LOSS_IS_UNEXPLAINED, /* nothing that the errors may have meant gives this outcome */
    FINDING_COMPLAINT,           /* a crash, a hang, or an error that is not honest */
};

struct verdict {
    enum finding finding;
    enum run run; /* in which it showed */
    struct text difference;
};

/* Runs the board's script as often as it takes. */
struct verdict judge(struct board *board);
/* The same for RUN_HEALTHY or RUN_FAULTY alone. */
struct verdict judge_only(struct board *board, enum run run);
