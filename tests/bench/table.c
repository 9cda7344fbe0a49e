#include "bench/table.h"

#include "bench/work.h"

#include <math.h>
#include <stdio.h>

void table_print_head(void)
{
    printf("\n| Work | Baseline |");
    for (enum contender c = CONTROL; c < CONTENDERS; c++)
        printf(" %s |", contender_name(c));
    printf(" Target | Result |\n|---|---|");
    for (enum contender c = CONTROL; c < CONTENDERS; c++)
        printf("---|");
    printf("---|---|\n");
}

static struct text cell(const struct row *row, struct estimate figure)
{
    const struct unit *unit = row->unit;
    double spread = fmax(figure.high - figure.median, figure.median - figure.low);
    if (row->comparison == RATIO)
        return text_of("%.3f ±%.3f", figure.median, spread);
    if (row->comparison == DIFFERENCE)
        return text_of("%+.*f ±%.*f %s", unit->decimals, figure.median, unit->decimals, spread,
                       unit->name);
    return text_of("%.*f %s, worst %.*f", unit->decimals, figure.median, unit->name, unit->decimals,
                   figure.worst);
}

static struct text target(const struct row *row)
{
    if (row->goal == NO_TARGET)
        return text_of("none");
    if (row->goal == NOT_SHOWN_ABOVE)
        return text_of("no slower");
    const char *relation = row->goal == AT_MOST ? "≤" : "≥";
    if (row->comparison == RATIO)
        return text_of("%s %g", relation, row->target);
    return text_of("%s %s%g %s", relation, row->comparison == DIFFERENCE ? "+" : "", row->target,
                   row->unit->name);
}

static const char *verdict(const struct row *row, struct estimate figure)
{
    if (row->goal == NO_TARGET)
        return "";
    if (row->goal == NOT_SHOWN_ABOVE)
        return figure.low <= row->target ? "met" : "not met";
    if (row->comparison == WORST)
        return figure.worst <= row->target ? "met" : "not met";
    bool met = row->goal == AT_MOST ? figure.median <= row->target : figure.median >= row->target;
    if (figure.low < row->target && row->target < figure.high)
        return met ? "met, within noise" : "not met, within noise";
    return met ? "met" : "not met";
}

void table_print_row(const struct row *row, const struct figures *figures)
{
    printf("| %s | ", row->title);
    printf("%.*f %s ", row->unit->decimals, figures->baseline, row->unit->name);
    for (enum contender c = CONTROL; c < CONTENDERS; c++)
        printf("| %s ", row_has(row, c) ? cell(row, figures->of[c]).text : "n/a");
    printf("| %s | %s |\n", target(row).text, verdict(row, figures->of[SAFE]));
    fflush(stdout);
}

void table_print_key(void)
{
    printf("\nA figure is the median ratio to, or difference from, the baseline; ± covers its\n"
           "95%% confidence interval. The baseline is bare libpq, or in the rows that say\n"
           "\"against\", the same contender at the smaller size. A/A is bare libpq again. Targets\n"
           "are for `safe`, the default. \"No slower\" is met unless the whole interval lies\n"
           "above 1. After a loss, those without pgheal call PQreset and restore nothing; in an\n"
           "outage they do so every %d ms. PgBouncer pools by session, and its\n"
           "server_login_retry is 0.1 s.\n",
           RETRY_PAUSE_MS);
}
